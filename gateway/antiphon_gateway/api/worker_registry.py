"""The agents that take tasks, here and in other processes, and who gets which."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from functools import partial

from antiphon_agents import Agent, Task
from antiphon_agents.errors import suggest
from antiphon_agents.tasks.performing import CHAT, capabilities, perform
from antiphon_agents.tasks.wire import failure

from ..errors import ApiError, Json


@dataclass(eq=False)
class Worker:
    name: str
    description: str
    capabilities: Sequence[str]
    perform: Callable[[Task], AsyncGenerator[Json]]
    is_remote: bool = False
    open_tasks: int = 0

    async def work_on(self, task: Task, seconds: float) -> AsyncGenerator[Json]:
        """Its events, which always end with a `result` or an `error`."""
        deadline = asyncio.get_running_loop().time() + seconds
        self.open_tasks += 1
        try:
            async with aclosing(self.perform(task)) as events:
                while True:
                    async with asyncio.timeout_at(deadline):
                        if not (event := await anext(events, None)):
                            return
                    yield event
        except TimeoutError:
            yield failure("task_timeout", f"{self.name} did not finish in {seconds:g} s.")
        finally:
            self.open_tasks -= 1


class WorkerRegistry:
    def __init__(self, agents: Iterable[Agent]) -> None:
        self.workers = [
            Worker(agent.name, agent.description, capabilities(agent), partial(perform, agent))
            for agent in agents
        ]

    @contextmanager
    def joined_by(self, remote: Sequence[Worker]) -> Iterator[None]:
        """Several processes may offer one name, and then share its tasks."""
        ours = {worker.name for worker in self.workers if not worker.is_remote}
        if taken := ours & {worker.name for worker in remote}:
            raise ApiError("invalid_value", f"The gateway has its own agent {taken.pop()!r}.")
        self.workers += remote
        try:
            yield
        finally:
            self.workers = [worker for worker in self.workers if worker not in remote]

    def choose(self, task_type: str, names: Sequence[str]) -> Worker:
        """The first agent that is able, among those named if any are. All of them can chat."""
        known = [*dict.fromkeys(worker.name for worker in self.workers)]
        if names and not set(names) & set(known):
            message = f"There is no agent {names[0][:80]!r}. {suggest(names[0][:80], known)}"
            raise ApiError("agent_not_found", message, "agents", 404)
        asked = [
            worker for name in names or known for worker in self.workers if worker.name == name
        ]
        able = [worker for worker in asked if task_type in worker.capabilities]
        if task_type == CHAT and (names or not able):
            able = asked
        if not able:
            types = dict.fromkeys(
                [CHAT, *(each for worker in asked for each in worker.capabilities)]
            )
            who = "None of these agents" if names else "No agent"
            message = f"{who} takes tasks of type {task_type!r}. {suggest(task_type, types)}"
            raise ApiError("no_capable_agent", message, "type", 404)
        return min((w for w in able if w.name == able[0].name), key=lambda w: w.open_tasks)
