"""Keys, marks, lost packets and retransmission, on a virtual clock."""

import asyncio
from types import SimpleNamespace

import pytest
from aiosipua import Dialog, SipMessage

from antiphon_agents import ToolError
from antiphon_gateway.background import Background
from antiphon_gateway.phone.jitter import JitterBuffer
from antiphon_gateway.phone.keypad import Keypad
from antiphon_gateway.phone.marks import Marks
from antiphon_gateway.phone.sip.party import Party
from antiphon_gateway.phone.sip.transactions import Incoming, Transactions
from antiphon_gateway.phone.sip.wire import Peer
from antiphon_pipeline.audio.pcm import AudioSegment
from tests.support.fake_speech import silence
from tests.support.virtual_time import now

pytestmark = pytest.mark.virtual_time

PEER = Peer("127.0.0.1", 5060)


def keypad():
    groups = []
    return Keypad(lambda: None, groups.append), groups


async def type_slowly(pad, keys, seconds=0.5):
    for key in keys:
        await asyncio.sleep(seconds)
        pad.press(key)


async def test_keys_are_grouped_by_hash_or_by_a_pause():
    pad, groups = keypad()
    await type_slowly(pad, "12#3*?", 1.5)
    assert groups == ["12#"]
    await asyncio.sleep(2.1)
    await type_slowly(pad, "7" * 65, 0)
    assert groups == ["12#", "3*", "7" * 64]


@pytest.mark.parametrize("loop_turns", range(4))
async def test_collecting_stops_when_it_is_cancelled_just_as_a_key_comes(loop_turns):
    pad, _ = keypad()
    collecting = asyncio.create_task(pad.collect(4, 10))
    await type_slowly(pad, "1")
    for _ in range(loop_turns):
        await asyncio.sleep(0)
    collecting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await collecting


@pytest.mark.parametrize(
    ("count", "keys", "collected"),
    [
        (4, "1234", "1234"),
        (4, "123456#", "1234"),
        (None, "12#", "12"),
        (4, "12", "12"),
        (4, "", ""),
    ],
)
async def test_a_tool_gets_its_digits_and_the_agent_none_of_them(count, keys, collected):
    pad, groups = keypad()
    digits, _ = await asyncio.gather(pad.collect(count, 15), type_slowly(pad, keys))
    await asyncio.sleep(15)
    assert (digits, groups, pad.is_private) == (collected, [], False)
    await type_slowly(pad, "9#")
    assert groups == ["9#"]


async def test_a_hash_ends_only_its_own_secret_and_a_slow_typists_rest_stays_private():
    async def collect_three():
        return [await pad.collect(4, 15) for _ in "123"]

    pad, groups = keypad()
    assert (await asyncio.gather(collect_three(), type_slowly(pad, "1111#9071#22")))[0] == [
        "1111",
        "9071",
        "22",
    ]
    await type_slowly(pad, "22#", 7)
    await type_slowly(pad, "9#")
    assert groups == ["9#"]


async def test_digits_typed_ahead_go_to_the_tool_and_a_hang_up_ends_its_wait():
    pad, groups = keypad()
    await type_slowly(pad, "12")
    assert (await asyncio.gather(pad.collect(3, 15), type_slowly(pad, "3")))[0] == "123"
    asyncio.get_running_loop().call_later(1, pad.close)
    with pytest.raises(ToolError, match="hung up"):
        await pad.collect(3, 15)
    assert not groups


async def test_marks_count_what_is_unplayed_and_those_from_before_a_clear_do_not():
    marks = Marks((sent := []).append)
    for _ in range(15):
        marks.note_sent(0.02)
    marks.confirm(1)
    assert (sent, marks.unconfirmed_seconds()) == (["1", "2", "3"], pytest.approx(0.2))
    marks.clear()
    marks.note_sent(0.1)
    marks.confirm(3)
    assert marks.unconfirmed_seconds() == pytest.approx(0.1)


async def test_a_far_end_that_never_answers_marks_holds_up_only_one_reply():
    marks = Marks(lambda _: None)
    marks.note_sent(0.1)
    await asyncio.sleep(4)
    assert not marks.unconfirmed_seconds()
    marks.note_sent(0.1)
    assert not marks.unconfirmed_seconds()


def frame(level):
    return AudioSegment(silence(0.02, 8000).samples + level, 8000)


async def levels(buffer, count):
    return [int((await buffer.get()).samples[-1]) for _ in range(count)]


async def test_frames_come_out_in_order_at_once_and_across_the_wrap():
    buffer, began = JitterBuffer(0.12), now()
    for level, number in [(1, 65_534), (3, 0), (2, 65_535), (2, 65_535), (4, 1), (5, 30_000)]:
        buffer.put(frame(level), number)
    assert await levels(buffer, 5) == [1, 2, 3, 4, 5] and now() == began


async def test_a_lost_frame_is_made_up_and_comes_too_late_afterwards():
    buffer, began = JitterBuffer(0.12), now()
    buffer.put(frame(900), 1)
    buffer.put(frame(3), 3)
    first, made_up, third = await levels(buffer, 3)
    assert (first, third) == (900, 3) and 0 < made_up < 900 and now() - began == pytest.approx(0.08)
    buffer.put(frame(2), 2)
    buffer.put(frame(4), 4)
    assert await levels(buffer, 1) == [4]


async def test_a_pause_in_the_packets_is_heard_as_that_much_silence():
    buffer, began, heard = JitterBuffer(0.12), now(), 0
    while now() - began < 2:
        heard += (await buffer.get()).seconds
    assert heard == pytest.approx(now() - began, abs=0.01)


def transactions():
    async def reach(peer, _):
        return peer

    sent, began = [], now()
    wire = SimpleNamespace(
        port=5060, reach=reach, send=lambda message, _: sent.append((now() - began, message))
    )
    return Transactions(wire, Background().start), sent


def times(sent):
    return [round(at, 1) for at, _ in sent]


def dialog():
    return Dialog("call", "ours", "", "sip:us@here", "sip:them@there")


async def test_our_answer_is_repeated_until_its_ack_or_for_32_seconds():
    layer, sent = transactions()
    invite = Incoming(dialog().create_request("INVITE"), PEER, layer.wire)
    layer.remember(invite)
    invite.respond(200)
    assert await invite.ack is None
    assert times(sent) == [0, 0.5, 1.5, 3.5, 7.5, 11.5, 15.5, 19.5, 23.5, 27.5, 31.5]
    await asyncio.sleep(1)
    assert not layer._incoming


async def test_our_request_is_repeated_until_it_is_answered():
    layer, sent = transactions()
    asking = asyncio.create_task(Party(layer, dialog(), PEER, "here").request("BYE"))
    await asyncio.sleep(4)
    layer.absorb(Dialog("call").create_response(sent[0][1], 200), PEER)
    assert (await asking).status_code == 200
    await asyncio.sleep(60)
    assert times(sent) == [0, 0.5, 1.5, 3.5] and not layer._outgoing
    assert (await Party(layer, dialog(), PEER, "here").request("BYE")).status_code == 408


@pytest.mark.parametrize("status", [487, 200])
async def test_a_call_that_rings_out_is_cancelled_and_its_last_answer_acknowledged(status):
    def answer(request, status):
        response = Dialog("call", "theirs").create_response(request, status)
        layer.absorb(SipMessage.parse(bytes(response)), PEER)

    layer, sent = transactions()
    calling = asyncio.create_task(Party(layer, dialog(), PEER, "here").request("INVITE"))
    await asyncio.sleep(0.1)
    answer(invite := sent[0][1], 180)
    await asyncio.sleep(45)
    answer(sent[1][1], 200)
    answer(invite, status)
    assert (await calling).status_code == status
    answer(invite, status)
    assert [message.get_header("CSeq") for _, message in sent] == [
        "1 INVITE",
        "1 CANCEL",
        "1 ACK",
        "1 ACK",
    ]
    assert (sent[2][1].via[0].branch == invite.via[0].branch) == (status == 487)
