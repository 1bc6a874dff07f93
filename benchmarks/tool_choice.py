"""How often a model picks the right tool: python -m benchmarks.tool_choice [provider:model]"""

import asyncio
import json
import sys
from collections import Counter
from contextlib import aclosing

from antiphon_agents import Agent, Failure, TextDelta, ToolCall
from antiphon_agents.models.providers import STARTER_MODEL

from .tool_cases import HOME, SHOP, TRAVEL, Desk


async def first_call(agent: Agent, said: str) -> ToolCall | None:
    async with aclosing(agent.stream(said)) as events:
        async for event in events:
            if isinstance(event, Failure):
                raise event.error
            if isinstance(event, ToolCall) or (isinstance(event, TextDelta) and event.text):
                return event if isinstance(event, ToolCall) else None
    return None


async def score(consultation_service: Desk, model: str) -> str:
    agent = Agent(
        consultation_service.name,
        "You are a helpful assistant.",
        tools=[consultation_service.tools],
        model=model,
    )
    right, total = Counter[str](), Counter[str]()
    for said, name, arguments in consultation_service.cases:
        call = await first_call(agent, said)
        checks = {"tool" if name else "none": (call and call.name) == name}
        if call and call.name == name and arguments:
            given = json.loads(call.arguments)
            same = (str(given.get(k)).lower() == str(v).lower() for k, v in arguments.items())
            checks["arguments"] = all(same)
        total.update(checks.keys())
        right.update(kind for kind, is_right in checks.items() if is_right)
    cells = [f"{right[kind]} of {total[kind]}" for kind in ("tool", "arguments", "none")]
    return f"| {consultation_service.name} | {' | '.join(cells)} |"


async def main(model: str = STARTER_MODEL) -> None:
    print("| Tools | Right tool | And right arguments | Rightly no tool |\n|---|---|---|---|")
    for consultation_service in (SHOP, HOME, TRAVEL):
        print(await score(consultation_service, model), flush=True)


asyncio.run(main(*sys.argv[1:]))
