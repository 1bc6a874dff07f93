"""Code in a local folder. It changes all the time, so each search reads it anew."""

import itertools
import math
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ...environment import user_path
from ...knowledge.files import files_in, version_of
from ...knowledge.records import Passage
from ...knowledge.terms import terms
from ..angles import Kind

SUFFIXES = frozenset(
    ".c .cc .cpp .cs .dart .ex .exs .go .h .hpp .hs .java .js .jsx .kt .lua .m .md .mjs "
    ".php .pl .py .r .rb .rs .rst .scala .sh .sql .svelte .swift .ts .tsx .vue .zig".split()
)
"""Not data or configuration, which is where secrets are kept."""
MOST_FILES, LARGEST_BYTES = 20_000, 200_000
WINDOW_LINES, LONGEST_LINE = 30, 200
MOST_PASSAGES, MOST_TERMS = 5, 24


class Code:
    def __init__(self, folder: str | Path, kind: Kind) -> None:
        self.kind, self._root = kind, user_path(folder).resolve()

    def search(self, query: str) -> list[Passage]:
        """The stretch of each file that has most of the query's rarer words."""
        # The stem of "retry" is "retri".
        wanted = [t.removesuffix("i").encode() for t in dict.fromkeys(terms(query)) if len(t) > 2][
            :MOST_TERMS
        ]
        matches = {file: found for file in self._files() if (found := _terms_in(file, wanted))}
        counts = Counter(term for found in matches.values() for term in found)
        weights = {term: math.log(1 + len(matches) / count) for term, count in counts.items()}
        likely = sorted(matches, key=lambda file: -sum(weights[term] for term in matches[file]))
        scored = [self._best_window(file, weights) for file in likely[: MOST_PASSAGES * 4]]
        return [passage for _, passage in sorted(scored, key=lambda each: -each[0])][:MOST_PASSAGES]

    def _files(self) -> list[Path]:
        from pathspec import GitIgnoreSpec

        rules = _read(self._root / ".gitignore").decode("utf-8-sig", "replace").splitlines()
        files = files_in(
            self._root, GitIgnoreSpec.from_lines(filter(_is_pattern, rules)).match_file
        )
        code = (file for file in files if file.suffix.lower() in SUFFIXES)
        return list(itertools.islice(code, MOST_FILES))

    def _best_window(self, file: Path, weights: dict[bytes, float]) -> tuple[float, Passage]:
        def weight(start: int) -> float:
            text = (
                b"\n".join(lines[start : start + WINDOW_LINES]).lower()
                + name.encode(errors="replace").lower()
            )
            return sum(
                each * (1 + math.log(n) / 4)
                for term, each in weights.items()
                if (n := text.count(term))
            )

        data, name = _read(file), file.relative_to(self._root).as_posix()
        lines = [line[:LONGEST_LINE] for line in data.splitlines()]
        start = max(range(0, len(lines) + 1, WINDOW_LINES // 3), key=weight)
        text = b"\n".join(lines[start : start + WINDOW_LINES]).decode("utf-8-sig", "replace")
        about = {"place": f"{name}:{start + 1}", "location": str(file), "version": version_of(data)}
        return weight(start), Passage(self._root.name, text, **about)


def _is_pattern(line: str) -> bool:
    """Git passes over those that the library refuses."""
    from pathspec import GitIgnoreSpec

    with suppress(ValueError, re.error):
        return GitIgnoreSpec.from_lines([line]) is not None
    return False


def _terms_in(file: Path, wanted: list[bytes]) -> list[bytes]:
    text = _read(file).lower()
    return [term for term in wanted if term in text]


def _read(file: Path) -> bytes:
    """Nothing for a link, which could lead out of the folder."""
    try:
        is_plain = file.is_file() and not file.is_symlink()
        return file.read_bytes() if is_plain and file.stat().st_size <= LARGEST_BYTES else b""
    except OSError:
        return b""
