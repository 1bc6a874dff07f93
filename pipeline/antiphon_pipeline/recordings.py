"""The audio of a call's latest messages, for clients that retrieve them."""

from .audio import Audio, join

KEPT_SECONDS = 45


class Recordings:
    def __init__(self) -> None:
        self._pieces: dict[str, list[Audio]] = {}
        self._seconds = 0.0

    def add(self, item_id: str, audio: Audio) -> None:
        while self._seconds + audio.seconds > KEPT_SECONDS:
            if (oldest := next(iter(self._pieces), item_id)) == item_id:
                return  # a long message keeps its beginning
            self._seconds -= sum(piece.seconds for piece in self._pieces.pop(oldest))
        self._pieces.setdefault(item_id, []).append(audio)
        self._seconds += audio.seconds

    def get(self, item_id: str, seconds: float | None = None) -> Audio | None:
        if not (pieces := self._pieces.get(item_id)):
            return None
        rate = pieces[0].rate
        end = None if seconds is None else round(seconds * rate)
        return Audio(join(piece.samples for piece in pieces)[:end], rate)
