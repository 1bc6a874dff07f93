"""Lists that come a page at a time, newest first."""

import base64
from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, Field, TypeAdapter

from ..errors import ApiError, Json

CURSOR = TypeAdapter(tuple[float, Annotated[str, Field(pattern=r"^[^\x00]*$")]])


class PageQuery(BaseModel, extra="forbid"):
    limit: int = Field(20, ge=1, le=100)
    after: str = ""

    @property
    def window(self) -> tuple[int, tuple[float, str] | None]:
        """How many rows to read, which is one more than is shown, and what they must precede."""
        try:
            data = base64.urlsafe_b64decode(f"{self.after}==")
            return self.limit + 1, CURSOR.validate_json(data) if self.after else None
        except ValueError:
            raise ApiError("invalid_value", "'after' must be a page's 'next'.", "after") from None

    def page(self, rows: Sequence[Json]) -> Json:
        shown, following = rows[: self.limit], None
        if len(rows) > len(shown):
            data = CURSOR.dump_json((shown[-1]["createdAt"], shown[-1]["id"]))
            following = base64.urlsafe_b64encode(data).decode().rstrip("=")
        return {"data": shown, "next": following}
