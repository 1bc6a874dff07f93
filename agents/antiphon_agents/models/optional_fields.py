"""Fields that a request can do without. Models of one provider differ in which they take."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

Json = dict[str, Any]
Wishes = Mapping[str, Sequence[Any]]
"""Each field's values from the best down. None leaves it out, which is also the last resort."""

REFUSED_UNNAMED = "reasoning_effort"
"""Servers translate this field, and then refuse it under names of their own."""


class FieldNegotiation:
    """One request's way down its wishes, from what the model has refused and accepted before."""

    def __init__(
        self, wishes: Wishes, refused: Sequence[tuple[str, Any]], accepted: Collection[str]
    ) -> None:
        self.refused = list(refused)
        self._wishes, self._accepted = wishes, accepted

    @property
    def fields(self) -> Json:
        """The best that has not been refused."""
        best = {field: self._values_left(field)[0] for field in self._wishes}
        return {field: value for field, value in best.items() if value is not None}

    def concede(self, refusal: str) -> bool:
        """Give up the value that the refusal is about. False if that would change nothing."""
        open_fields = [f for f in self._wishes if any(v is not None for v in self._values_left(f))]
        blamed = [field for field in open_fields if field in refusal]
        if REFUSED_UNNAMED in self.fields and REFUSED_UNNAMED not in self._accepted:
            blamed.append(REFUSED_UNNAMED)
        self.refused += [(field, self._values_left(field)[0]) for field in blamed[:1]]
        return bool(blamed)

    def _values_left(self, field: str) -> list[Any]:
        return [v for v in self._wishes[field] if (field, v) not in self.refused] or [None]
