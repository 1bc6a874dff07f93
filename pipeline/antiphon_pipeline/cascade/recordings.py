"""The audio of a call's latest messages, for clients that retrieve them."""

from ..audio import Audio, join

KEPT_SECONDS = 45


class Recordings:
    def __init__(self) -> None:
        self._pieces: dict[str, list[Audio]] = {}

    def add(self, item_id: str, audio: Audio) -> None:
        self._pieces.setdefault(item_id, []).append(audio)
        while sum(a.seconds for pieces in self._pieces.values() for a in pieces) > KEPT_SECONDS:
            oldest = next(iter(self._pieces))
            if oldest == item_id:
                self._pieces[item_id].pop()  # a long message keeps its beginning
                break
            del self._pieces[oldest]

    def get(self, item_id: str, seconds: float | None = None) -> Audio | None:
        if not (pieces := self._pieces.get(item_id)):
            return None
        rate = pieces[0].rate
        end = None if seconds is None else round(seconds * rate)
        return Audio(join(piece.samples for piece in pieces)[:end], rate)
