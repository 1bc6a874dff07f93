"""Phone calls: carriers, Asterisk and SIP."""
