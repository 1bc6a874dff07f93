"""Code on GitHub, through its search API."""

import asyncio
import re

import httpx2

from ...environment import variable
from ...errors import ToolError, first_line
from ...knowledge.records import Passage
from ...knowledge.terms import GRAMMAR, QUESTION_WORDS
from ..angles import Kind

TOKEN = "ANTIPHON_GITHUB_TOKEN"
DEADLINE_SECONDS, MOST_RESULTS = 15, 6
TERM_COUNTS = (4, 2)
"""Every term has to be in a file, so fewer are tried when nothing has them all."""


class GitHub:
    kind: Kind = "usage"

    async def search(self, query: str) -> list[Passage]:
        terms = _search_terms(query)
        for asked in dict.fromkeys(" ".join(terms[:count]) for count in TERM_COUNTS if terms):
            if found := await self._search(asked):
                return found
        return []

    async def _search(self, terms: str) -> list[Passage]:
        url = (variable("ANTIPHON_GITHUB_URL") or "https://api.github.com").rstrip("/")
        headers = {
            "Authorization": f"Bearer {variable(TOKEN)}",
            "Accept": "application/vnd.github.text-match+json",
        }
        try:
            async with await asyncio.to_thread(
                httpx2.AsyncClient, timeout=DEADLINE_SECONDS
            ) as http:
                params = {"q": terms, "per_page": str(MOST_RESULTS)}
                response = await http.get(f"{url}/search/code", params=params, headers=headers)
            if not response.is_success:
                raise ToolError(f"GitHub answered {response.status_code}: {response.text[:200]}")
            return [
                Passage(
                    item["repository"]["full_name"],
                    "\n…\n".join(match["fragment"] for match in item["text_matches"]),
                    place=item["path"],
                    location=item["html_url"],
                )
                for item in response.json()["items"]
                if item.get("text_matches") and not item["repository"].get("private")
            ]
        except (httpx2.HTTPError, ValueError, LookupError, TypeError) as error:
            raise ToolError(f"GitHub gave no results: {first_line(error)}") from error


def _search_terms(query: str) -> list[str]:
    """What looks like code comes first. No word can be a qualifier, such as repo:name."""
    found = (word.strip(".") for word in dict.fromkeys(re.findall(r"[A-Za-z_][\w.]{2,50}", query)))
    wanted = [word for word in found if word.lower() not in GRAMMAR | QUESTION_WORDS | {"not"}]
    return sorted(wanted, key=lambda word: (not re.search(r"[_.\d]|.[A-Z]", word), -len(word)))
