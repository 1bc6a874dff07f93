"""The sandbox and the web, as members use them."""

from pathlib import Path

import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse

from antiphon_agents import Member, Symposium, ToolError
from antiphon_agents.tools import sandbox
from antiphon_agents.tools.sandbox import Workspace
from tests.support.fake_model import FakeModel, calls
from tests.support.panel import report
from tests.support.servers import serving


async def tool_results(*members, **options):
    organizer = Member("chair", model=FakeModel(report()))
    result = await Symposium("s", members, organizer=organizer, **options).ainvoke("How much?")
    return [use.result for phase in result.phases for c in phase.contributions for use in c.tools]


def coder(name, *programs):
    script = [step for code in programs for step in (calls("run_python", code=code), "Answer: 5")]
    return Member(name, agent="ExecutionAgent", model=FakeModel(*script))


async def test_each_member_has_a_workspace_of_its_own_for_the_whole_run():
    read = "open('notes.txt').read()"
    write = "from pathlib import Path\nPath('notes.txt').write_text('mine')\nprint(6 * 7)"
    results = await tool_results(coder("ash", write, read), coder("birch", "2 ** 10", read))
    assert results[:3] == ["42\n", "1024", "'mine'"] and "FileNotFoundError" in results[3]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("open({secret!r}).read()", "FileNotFoundError"),
        ("import os\nos.environ['SECRET']", "KeyError"),
        ("import socket", "ModuleNotFoundError"),
        ("import subprocess", "ModuleNotFoundError"),
        ("print('so far')\nwhile True: pass", "so far\nTimeoutError"),
        ("kept = ['x' * 10**7 + str(n) for n in range(100)]", "MemoryError"),
        ("while True: print('x' * 100_000)", "MemoryError"),
        ("for n in range(20): open(str(n), 'w').write('x' * 10**6)", "OSError"),
        ("def f(:", "."),
    ],
)
async def test_code_reaches_nothing_of_the_host_and_has_limits(code, words, monkeypatch):
    monkeypatch.setenv("SECRET", "hidden")
    monkeypatch.setattr(sandbox, "SECONDS", 2.0 if "while True" in code else 30)
    (secret := Path("secret.txt").resolve()).write_text("hidden")
    workspace = Workspace()
    with pytest.raises(ToolError, match=words) as raised:
        await workspace.run_python(code.format(secret=str(secret)))
    assert len(str(raised.value)) < 9000
    assert await workspace.run_python("1 + 1") == "2"


@pytest.mark.parametrize("allowed", [True, False])
async def test_use_web_searches_and_fetches(allowed):
    site = FastAPI()
    page = "<meta charset=latin-1><nav>Menu</nav><script>x()</script><p>Café <b>five</b></p>"
    site.get("/page")(lambda: HTMLResponse(page.encode("latin-1")))
    site.get("/search")(lambda q, format: {"results": [{"title": q, "url": format, "rank": 1}]})
    async with serving(site) as url:
        script = calls("web_search", query="a&b=c"), calls("fetch_page", url=f"{url}/page"), "Five."
        reader = Member("ash", use_web=True, model=FakeModel(*script))
        found, read = await tool_results(reader, search=url, allow_private_urls=allowed)
    assert found == '[{"title":"a&b=c","url":"json","content":null}]'
    assert read == "Café five" if allowed else "private address" in read


async def test_the_search_can_be_a_function():
    reader = Member("ash", use_web=True, model=FakeModel(calls("web_search", query="q"), "Five."))
    assert await tool_results(reader, search=lambda query: [query.upper()]) == ['["Q"]']
