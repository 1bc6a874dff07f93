"""Running a model's code, which a caller's words can steer, in Monty's interpreter."""

from functools import cached_property
from typing import TYPE_CHECKING

from ..errors import ToolError, first_line

if TYPE_CHECKING:
    from pydantic_monty import OSAccess

SECONDS = 5.0
MEMORY_BYTES = 128 * 2**20
FILE_BYTES = 8 * 2**20
PRINTED_BYTES = 2**20
SHOWN_CHARACTERS = 8000


class Workspace:
    """Files in memory. The code runs in a process of its own, and can reach nothing else."""

    @cached_property
    def _files(self) -> "OSAccess":
        from pydantic_monty import OSAccess

        return OSAccess(max_sleep=0, max_total_file_bytes=FILE_BYTES)

    async def run_python(self, code: str) -> str:
        """Run Python, and get what it prints and the value of its last line.

        There are a few standard modules, such as math, re, json and datetime, but no packages and
        no network. Files that it writes are there on the next run; variables are not.
        """
        import pydantic_monty as monty

        printed = monty.CollectString(PRINTED_BYTES)
        limits = monty.ResourceLimits(
            max_feed_duration_secs=SECONDS, max_total_sleep_secs=SECONDS, max_memory=MEMORY_BYTES
        )
        try:
            async with (
                monty.AsyncMonty(max_processes=1, request_timeout=2 * SECONDS) as pool,
                pool.checkout(limits=limits) as session,
            ):
                value = await session.feed_run(code, print_callback=printed, os=self._files)
            shown = printed.output + ("" if value is None else repr(value))
        except (monty.MontyError, ValueError) as error:
            raise ToolError(f"{_clipped(printed.output)}{first_line(error)[:500]}") from None
        return _clipped(shown) or "It ran, and printed nothing."


def _clipped(text: str) -> str:
    rest = len(text) - SHOWN_CHARACTERS
    return text if rest <= 0 else f"{text[:SHOWN_CHARACTERS]}\n({rest:,} more characters)\n"
