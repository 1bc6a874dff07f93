"""The operator's documents: kept in the index as they change, and searched."""

import asyncio
import logging
import math
import socket
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import anyio.to_thread
import sqlalchemy as sa
from pydantic import TypeAdapter

from ..errors import InputError, first_line
from ..fetch import fetch
from ..storage.database import Database
from .entries import Entries
from .files import is_url, stamp_of, version_of, walk
from .formats import SUFFIXES, NoText, read_passages
from .index import Card, Index, make_cards
from .records import Passage
from .tables import documents

logger = logging.getLogger(__name__)

PASSAGE = TypeAdapter(Passage)
LARGEST_BYTES = 50 * 2**20
FRESH_SECONDS, RETRY_URL_SECONDS = 2, 300
LEAST_SIMILARITY = 0.3
"""For a passage that shares no word with the query."""
OTHER_KIND = "it is not Markdown, text, HTML, PDF or Word. To read it as text, add it by name"


@dataclass(frozen=True)
class Change:
    location: str
    outcome: Literal["added", "updated", "unchanged", "removed", "skipped"]
    reason: str = ""
    number: int = 1
    total: int = 1


@dataclass(frozen=True)
class _Scan:
    """What is under a root, by location."""

    stamps: dict[str, str]
    passed_over: dict[str, str]
    """With the reason for each."""


class DocumentStore:
    def __init__(self, database: Database, index: Index, entries: Entries) -> None:
        self._database, self._index, self._entries = database, index, entries
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._checked_at: dict[tuple[str, str], float] = {}
        self._scans: dict[str, dict[str, _Scan]] = {}
        """By agent and root: the latest that has been taken in."""
        self._followed: dict[str, set[str]] = {}
        self._unreadable: dict[str, tuple[str, str]] = {}
        """The stamp and the fault of each, so that it is not read at every check."""

    async def search(self, agent: str, query: str, limit: int) -> list[Passage]:
        """It looks at only the files that it finds, however many there are."""
        found = await self._search(agent, query, limit)
        return await self._search(agent, query, limit) if await self.check(agent, found) else found

    async def check(self, agent: str, passages: Iterable[Passage]) -> bool:
        """Whether the file of any may have changed since the last scan. If so, it is taken in."""
        if agent not in self._scans:  # this process has never looked
            await self.freshen(agent)
            return True
        scans, locations = self._scans[agent].items(), {each.location for each in passages}
        seen = [(root, k, s.stamps[k]) for root, s in scans for k in locations & s.stamps.keys()]
        changed = await anyio.to_thread.run_sync(
            lambda: {root for root, file, stamp in seen if stamp and stamp_of(Path(file)) != stamp}
        )
        for root in changed:
            self._checked_at.pop((agent, root), None)
        if changed:
            await self.freshen(agent)
        return bool(changed)

    async def has_documents(self, agent: str) -> bool:
        return bool(await self._roots(agent))

    async def listing(self, agent: str) -> dict[str, sa.Row[Any]]:
        query = documents.select().filter_by(agent=agent).order_by(documents.c.location)
        async with self._database.transaction() as connection:
            return {row.location: row for row in await connection.execute(query)}

    def is_following(self, agent: str, configured: Collection[str]) -> bool:
        """Whether this process has taken in these `documents` before."""
        return self._followed.get(agent) == {*configured}

    async def follow(self, agent: str, configured: Collection[str]) -> None:
        """Keep to an agent's `documents`: what is no longer among them goes."""
        known = await self._roots(agent)
        for root in {row.root for row in known if row.is_configured} - {*configured}:
            await self.remove(agent, root)
        await self.freshen(agent, configured, is_configured=True)
        self._followed[agent] = {*configured}

    async def freshen(
        self, agent: str, new: Collection[str] = (), *, is_configured: bool = False
    ) -> None:
        """Take in what has changed on this machine, and any `new` root that is not there yet."""
        clock = asyncio.get_running_loop().time
        async with self._locks[agent]:
            scans = self._scans.setdefault(agent, {})
            hosts = {row.root: row.host for row in await self._roots(agent)}
            for root in sorted({*hosts, *new}):
                rest = RETRY_URL_SECONDS if is_url(root) else FRESH_SECONDS
                if clock() < self._checked_at.get((agent, root), -math.inf) + rest:
                    continue
                if root not in hosts if is_url(root) else await anyio.Path(root).exists():
                    scan = await anyio.to_thread.run_sync(_scan, root)
                    if root not in hosts or scan != scans.get(root):
                        await self._update_quietly(agent, root, scan, is_configured and root in new)
                        scans[root] = scan
                elif not is_url(root) and hosts.get(root) == socket.gethostname():
                    await self.remove(agent, root)
                self._checked_at[agent, root] = clock()

    async def update(self, agent: str, root: str) -> AsyncIterator[Change]:
        """Every file under the root is accounted for, read or not."""
        scan = await anyio.to_thread.run_sync(_scan, root)
        async for change in self._take_in(agent, root, scan, is_configured=False):
            yield change

    async def remove(self, agent: str, root: str) -> list[str]:
        known = await self.listing(agent)
        gone = [k for k, row in known.items() if root == row.root or Path(k).is_relative_to(root)]
        for location in gone:
            await self._store(agent, location, [], None)
        return gone

    async def _search(self, agent: str, query: str, limit: int) -> list[Passage]:
        found = await self._index.search(f"documents:{agent}", query, limit)
        relevant = (f for f in found if f.shares_words or f.similarity >= LEAST_SIMILARITY)
        return [PASSAGE.validate_python(each.content) for each in relevant]

    async def _roots(self, agent: str) -> list[sa.Row[Any]]:
        query = sa.select(documents.c.root, documents.c.host, documents.c.is_configured)
        async with self._database.transaction() as connection:
            return list(await connection.execute(query.filter_by(agent=agent).distinct()))

    async def _take_in(
        self, agent: str, root: str, scan: _Scan, *, is_configured: bool
    ) -> AsyncIterator[Change]:
        """Each document is swapped whole. One that cannot be read keeps its old passages."""
        known = await self.listing(agent)
        origin = {"root": root, "host": socket.gethostname(), "is_configured": is_configured}
        unread = [location for location in scan.passed_over if location not in known]
        total = len(scan.stamps) + len(unread)
        for number, (location, stamp) in enumerate(scan.stamps.items(), 1):
            try:
                change = await self._update_one(agent, origin, location, stamp, known.get(location))
            except (InputError, OSError) as error:
                reason = getattr(error, "strerror", None) or first_line(error).rstrip(".")
                self._unreadable[location] = stamp, reason
                change = Change(location, "skipped", reason)
                if isinstance(error, NoText) and location in known:
                    await self._store(agent, location, [], None)
            yield replace(change, number=number, total=total)
        for number, location in enumerate(unread, len(scan.stamps) + 1):
            self._unreadable[location] = "", scan.passed_over[location]
            yield Change(location, "skipped", scan.passed_over[location], number, total)
        for location in (k for k, r in known.items() if r.root == root and k not in scan.stamps):
            await self._store(agent, location, [], None)
            yield Change(location, "removed", number=total, total=total)

    async def _update_quietly(
        self, agent: str, root: str, scan: _Scan, is_configured: bool
    ) -> None:
        reported = dict(self._unreadable)
        async for change in self._take_in(agent, root, scan, is_configured=is_configured):
            if change.outcome not in ("unchanged", "skipped"):
                logger.info("%s %s", change.outcome.capitalize(), change.location)
            elif (
                change.reason and reported.get(change.location) != self._unreadable[change.location]
            ):
                logger.warning("Skipping %s: %s.", change.location, change.reason)

    async def _update_one(
        self, agent: str, origin: dict[str, Any], location: str, stamp: str, old: sa.Row[Any] | None
    ) -> Change:
        if stamp and old and old.stamp == stamp:
            return Change(location, "unchanged")
        if stamp and (failed := self._unreadable.get(location)) and failed[0] == stamp:
            return Change(location, "skipped", failed[1])
        if not location.isprintable():
            raise InputError("its name has characters that cannot be stored")
        data = await _read(location)
        row = origin | {
            "stamp": stamp,
            "version": await anyio.to_thread.run_sync(version_of, data),
        }
        blocks = await anyio.to_thread.run_sync(read_passages, data, location)
        if is_url(location):  # whose markup may differ at every visit
            row["version"] = version_of(repr(blocks).encode())
        if old and old.version == row["version"]:
            async with self._database.transaction() as connection:
                await connection.execute(
                    documents.update().filter_by(agent=agent, location=location).values(row)
                )
            return Change(location, "unchanged")
        name = location if is_url(location) else _name_of(Path(location), Path(origin["root"]))
        passages = [
            Passage(name, text, place=place, location=location, version=row["version"])
            for place, text in blocks
        ]
        texts = [f"{Path(name).stem} {each.place}\n{each.text}" for each in passages]
        cards = await make_cards(texts, [PASSAGE.dump_python(each) for each in passages])
        await self._store(agent, location, cards, row | {"passages": len(cards)})
        return Change(location, "updated" if old else "added")

    async def _store(
        self, agent: str, location: str, cards: list[Card], row: dict[str, Any] | None
    ) -> None:
        key = {"agent": agent, "location": location}
        async with self._database.transaction() as connection:
            await self._index.replace(connection, f"documents:{agent}", location, cards)
            await self._entries.retire_citing(connection, agent, location)
            await connection.execute(documents.delete().filter_by(**key))
            if row:
                await connection.execute(documents.insert().values(key | row))


def _scan(root: str) -> _Scan:
    if is_url(root):
        return _Scan({root: ""}, {})
    if not (path := Path(root)).exists():
        raise InputError(f"There is no file or folder {root}.")
    if not path.is_dir():
        return _Scan({root: stamp_of(path)}, {})
    scan = _Scan({}, {})
    for file, reason in walk(path):
        if reason or file.suffix.lower() not in SUFFIXES:
            scan.passed_over[str(file)] = reason or OTHER_KIND
        else:
            scan.stamps[str(file)] = stamp_of(file)
    return scan


def _name_of(file: Path, root: Path) -> str:
    return file.name if file == root else file.relative_to(root).as_posix()


async def _read(location: str) -> bytes:
    if is_url(location):
        return await fetch(location, LARGEST_BYTES, allow_private=True)  # the operator's own
    if not await (file := anyio.Path(location)).is_file():
        raise InputError("it is not a regular file")
    if (await file.stat()).st_size > LARGEST_BYTES:
        raise InputError(f"it is larger than {LARGEST_BYTES // 2**20} MiB")
    return await file.read_bytes()
