"""Keeping the upstream conversation the same as the thread."""

from collections.abc import Iterable

from antiphon_agents import Message, Thread
from antiphon_agents.history import is_worth_showing
from antiphon_agents.messages import new_id
from antiphon_agents.realtime.wire import as_upstream_item, with_results_cut

from .connection import Json, Send


class ItemSync:
    def __init__(self, thread: Thread, send: Send) -> None:
        self._thread, self._send = thread, send
        self._theirs: dict[str, str] = {}
        """Upstream's id for each message of ours that it has."""
        self._ours: dict[str, str] = {}
        self._call_ids: dict[str, str] = {}
        self._audible_ms: dict[str, int] = {}
        self._passed_over: set[str] = set()
        self._notes: set[str] = set()

    def begin(self) -> None:
        """On a new connection. Of the thread so far, only what is then created is sent."""
        for known in (self._theirs, self._ours, self._call_ids, self._audible_ms, self._notes):
            known.clear()
        self._passed_over = {message.id for message in self._thread.messages}

    def link(self, ours: str, theirs: str) -> None:
        self._theirs[ours], self._ours[theirs] = theirs, ours

    def link_call(self, message: Message, item: Json) -> None:
        assert message.tool_call
        self.link(message.id, item["id"])
        self._call_ids[message.tool_call.id] = item["call_id"]

    def note_audio(self, ours: str, seconds: float) -> None:
        self._audible_ms[ours] = int(seconds * 1000)

    def ours(self, theirs: str) -> str | None:
        return self._ours.get(theirs)

    def catch_up(self) -> None:
        """Send what is new in the thread: a client's items, tools' results, a panel's report."""
        messages, previous = self._thread.messages, "root"
        last = max((i for i, m in enumerate(messages) if m.id in self._theirs), default=-1)
        unsent = [m for m in messages if m.id not in self._theirs and m.id not in self._passed_over]
        new = {m.id: m for m in with_results_cut(unsent) if is_worth_showing(m)}
        for index, message in enumerate(messages):
            if message.id in new:
                self.create(new[message.id], previous if index < last else None)
            previous = self._theirs.get(message.id, previous)

    def prepend(self, messages: Iterable[Message]) -> None:
        """Ahead of whatever upstream has already."""
        previous = "root"
        for message in messages:
            self.create(message, previous)
            previous = self._theirs[message.id]

    def show_notes(self, notes: Iterable[Message]) -> None:
        wanted = {note.id: note for note in notes}
        for gone in self._notes - wanted.keys():
            self.delete(gone)
        for note in (note for note in wanted.values() if note.id not in self._notes):
            self.create(note)
        self._notes = set(wanted)

    def delete(self, ours: str) -> None:
        if theirs := self._theirs.pop(ours, None):
            self._send("conversation.item.delete", item_id=theirs)

    def cut(self, ours: str, seconds: float) -> None:
        """An item that holds only text upstream is written again instead."""
        if ours in self._theirs and ours in self._audible_ms:
            heard_ms = min(int(seconds * 1000), self._audible_ms[ours])
            self._audible_ms[ours] = heard_ms
            cut = {"item_id": self._theirs[ours], "content_index": 0, "audio_end_ms": heard_ms}
            self._send("conversation.item.truncate", **cut)
        elif ours in self._theirs:
            self.delete(ours)
            self._passed_over.discard(ours)
            self.catch_up()

    def as_input(self, message: Message) -> Json:
        if theirs := self._theirs.get(message.id):
            return {"type": "item_reference", "id": theirs}
        return self._item(message)

    def create(self, message: Message, previous: str | None = None) -> None:
        self.link(message.id, theirs := new_id("item"))
        place = {"previous_item_id": previous} if previous else {}
        self._send("conversation.item.create", item=self._item(message) | {"id": theirs}, **place)

    def _item(self, message: Message) -> Json:
        result = message.tool_result
        return as_upstream_item(message, self._call_ids.get(result.call_id) if result else None)
