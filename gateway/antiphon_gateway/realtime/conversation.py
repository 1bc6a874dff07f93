"""The protocol's conversation: the items of this call, as a view of the thread.

Earlier calls and the agent's own tool calls are in the thread too, but a client never sees them.
"""

from dataclasses import replace

from antiphon_agents import Image, Message, Thread
from antiphon_agents.messages import INTERRUPTED, SPOKEN, new_id

from ..errors import ApiError, Json
from ..limits import MEBIBYTE

MOST_ITEMS = 10_000
MOST_NOTES = 200
MOST_MEBIBYTES = 64
"""Of the items that a client has added, all of which stay in memory."""


class Conversation:
    def __init__(self, thread: Thread) -> None:
        self.id = new_id("conv")
        self._thread = thread
        self._order: list[str] = []
        self._notes: dict[str, Message] = {}
        self._sizes: dict[str, int] = {}
        """Of each item, by its id. Those that we made count as empty."""
        self._total_size = 0

    @property
    def notes(self) -> tuple[Message, ...]:
        """The client's system items. They belong to its layer, so they end with the call."""
        return tuple(sorted(self._notes.values(), key=lambda note: note.created_at))

    @property
    def messages(self) -> list[Message]:
        return list(filter(None, map(self._find, self._order)))

    @property
    def roles(self) -> set[str]:
        return {message.role for message in self.messages}

    def get(self, item_id: str, code: str = "invalid_value", param: str = "item_id") -> Message:
        if item_id in self._sizes and (message := self._find(item_id)):
            return message
        raise ApiError(code, f"This call has no item {item_id[:80]!r}.", param)

    def previous(self, item_id: str) -> str | None:
        index = self._index(item_id) if item_id in self._sizes else 0
        return self._order[index - 1] if index else None

    def append(self, item_id: str, before: str | None = None) -> None:
        index = self._index(before) if before and before in self._sizes else len(self._order)
        self._order.insert(index, item_id)
        self._sizes[item_id] = 0

    def readmit(self, item_id: str, content: str | None = None) -> Message | None:
        """An item of an earlier call that the client sends again is taken as the thread has it."""
        message = self._thread.find(item_id) if item_id not in self._sizes else None
        if not message or message.role == "system":
            return None
        if message.name and (message.tool_call or message.tool_result):  # the agent's own
            return None
        item = as_item(message)
        if content not in (None, item.get("arguments", item.get("output", message.text))):
            return None
        self.append(message.id)
        return message

    def insert(self, message: Message, previous_item_id: str | None) -> str | None:
        """Place a client's item. Returns the message that it has to precede in the thread."""
        if self._find(message.id):
            taken = f"The id {message.id!r} is taken."
            raise ApiError("item_create_duplicate_item_id", taken, "item.id")
        is_note = message.role == "system"
        if len(self._order) >= MOST_ITEMS or (is_note and len(self._notes) >= MOST_NOTES):
            limits = f"{MOST_ITEMS} items, of which {MOST_NOTES} may be system items"
            raise ApiError("too_many_items", f"A call holds at most {limits}.", "item")
        if (size := _size_of(message)) + self._total_size > MOST_MEBIBYTES * MEBIBYTE:
            limit = f"A call holds at most {MOST_MEBIBYTES} MiB of items. Delete some first."
            raise ApiError("too_many_items", limit, "item")
        index = self._index_after(previous_item_id)
        later = next(filter(None, map(self._thread.find, self._order[index:])), None)
        self._order.insert(index, message.id)
        self._sizes[message.id] = size
        self._total_size += size
        if is_note:
            created_at = later.created_at - 1e-6 if later else message.created_at
            self._notes[message.id] = replace(message, created_at=created_at)
        return later.id if later else None

    def remove(self, item_id: str) -> None:
        self._order.remove(item_id)
        self._notes.pop(item_id, None)
        self._total_size -= self._sizes.pop(item_id)

    def require_unused(self, call_id: str) -> None:
        if any(m.tool_call and m.tool_call.id == call_id for m in self._thread.messages):
            raise ApiError("invalid_value", f"The call id {call_id!r} is taken.", "item.call_id")

    def require_waiting(self, call_id: str) -> None:
        ours = [message for message in self._thread.messages if message.id in self._sizes]
        waiting = {m.tool_call.id for m in ours if m.tool_call}
        waiting -= {m.tool_result.call_id for m in ours if m.tool_result}
        if call_id not in waiting:
            message = f"No function call {call_id[:80]!r} is waiting for an output."
            raise ApiError("invalid_value", message, "item.call_id")

    def _find(self, item_id: str) -> Message | None:
        return self._notes.get(item_id) or self._thread.find(item_id)

    def _index(self, item_id: str) -> int:
        return next(i for i in reversed(range(len(self._order))) if self._order[i] == item_id)

    def _index_after(self, previous_item_id: str | None) -> int:
        if previous_item_id is None:
            return len(self._order)
        if previous_item_id == "root":
            return 0
        return self._index(self.get(previous_item_id, param="previous_item_id").id) + 1


def _size_of(message: Message) -> int:
    fields = (field for part in message.content for field in vars(part).values())
    return sum(len(field) for field in fields if isinstance(field, str))


def as_item(message: Message) -> Json:
    status = "incomplete" if INTERRUPTED in message.tags else "completed"
    item = {"id": message.id, "object": "realtime.item", "status": status}
    if call := message.tool_call:
        fields = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        return item | {"type": "function_call", **fields}
    if result := message.tool_result:
        fields = {"call_id": result.call_id, "output": result.output}
        return item | {"type": "function_call_output", **fields}
    side = "output" if message.role == "assistant" else "input"
    kind, key = ("audio", "transcript") if SPOKEN in message.tags else ("text", "text")
    images = [{"type": "input_image"} for part in message.content if isinstance(part, Image)]
    words = [{"type": f"{side}_{kind}", key: message.text}] if message.text or not images else []
    return item | {"type": "message", "role": message.role, "content": words + images}
