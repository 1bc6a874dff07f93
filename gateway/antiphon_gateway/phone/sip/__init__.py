"""SIP and RTP.

aiosipua supplies messages, dialogs, SDP and digests, and aiortp the packets. Transactions and the
media loop are ours: theirs do not retransmit requests, and follow RTP from any sender.
"""
