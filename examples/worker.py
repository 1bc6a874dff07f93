"""An agent that takes a gateway's tasks from a process of its own:

ANTIPHON_API_KEY=... python examples/worker.py http://127.0.0.1:8000
"""

import asyncio
import os
import sys

from antiphon_agents import Agent, Task, take_tasks

clerk = Agent("clerk", description="Counts words.")


@clerk.handles("word_count")
async def count(task: Task) -> dict[str, int]:
    return {"words": len(task.inputs["text"].split())}


asyncio.run(take_tasks(clerk, sys.argv[1], os.environ["ANTIPHON_API_KEY"]))
