"""Runs a block as a reader would, and then uses what it defined."""

import ast
import asyncio
import inspect
import json
import os
from contextlib import AsyncExitStack
from pathlib import Path

import yaml
from typer.testing import CliRunner

from antiphon_agents import Agent, Symposium, Thread, Tool, load_agents
from antiphon_agents.runtime import current_runtime
from antiphon_gateway.cli import cli
from tests.support.servers import KEY, open_gateway

from .blocks import blocks_of
from .providers import example_of
from .setups import setups_for

QUESTION = "Where is order 42?"


class Example:
    """What a set-up prepares for a block, and inspects after it."""

    def __init__(self, script, stack):
        self.script, self.enter = script, stack.enter_async_context
        self.names = {"__name__": "__main__"}
        self.agents = {}
        """Those that the block made, or that its file may name."""
        self.replacements = {}
        """For the block's text, such as a stand-in's address for a real one."""
        self.until = None
        """For a block that never ends: a coroutine function, after which it is cancelled."""
        self.gateway = None
        self._all_agents, self._called = [], set()
        stack.push_async_callback(lambda: current_runtime().close(self._all_agents))

    async def serve(self, *agents, **settings):
        """A gateway, in place of the one at the docs' usual address."""
        if not self.gateway:
            self.gateway = await self.enter(open_gateway(*agents, data_dir="gateway", **settings))
            self.replacements["http://127.0.0.1:8000"] = self.gateway.url
            os.environ["ANTIPHON_API_KEY"] = KEY
        return self.gateway

    async def call(self, agent, name, arguments, **state):
        """The tool's result, when the model calls it and the user agrees to any question."""
        self.expect_call("Use your tool", name, arguments)
        thread = Thread()
        thread.state.update(state)
        await agent.run("Use your tool.", thread=thread)
        if agent.toolbox[name].confirm:
            await agent.run("Yes.", thread=thread)
        return [message.tool_result for message in thread.messages if message.tool_result][-1]

    def expect_call(self, words, name, arguments):
        self._called.add(name)
        self.script.call_on(words, name, arguments)

    async def run(self, block):
        self.agents, self.until = {}, None
        async with AsyncExitStack() as setups:
            for setup in setups_for(block):
                await setups.enter_async_context(setup(self))
            text = block.text
            for written, used in self.replacements.items():
                text = text.replace(written, used)
            before = list(self.names.values())
            if block.language == "yaml":
                await self._load(text)
            else:
                await self._execute("\n" * block.line + text, block.page)
            made = [v for v in self.names.values() if not any(v is old for old in before)]
            self.agents |= {agent.name: agent for agent in _agents_among(made)}
            self._all_agents += self.agents.values()
            for agent in self.agents.values():
                assert (await agent.run(QUESTION)).text
        for tool in made:
            if isinstance(tool, Tool) and tool.name not in self._called:
                arguments = example_of(tool.spec.parameters)
                result = await self.call(Agent("any", tools=[tool]), tool.name, arguments)
                assert not result.is_error, f"{tool.name}({json.dumps(arguments)}) failed."

    async def _execute(self, source, page):
        code = compile(source, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if not code.co_flags & inspect.CO_COROUTINE:
            # With no loop running, as in a script, and so that it cannot block the servers.
            await asyncio.to_thread(exec, code, self.names)
        elif not self.until:
            await eval(code, self.names)
        else:
            async with asyncio.TaskGroup() as group:
                running = group.create_task(eval(code, self.names))
                await self.until()
                running.cancel()

    async def _load(self, text):
        """Its keys tell which kind of file it is."""
        keys = yaml.safe_load(text)
        (file := Path("example.yaml")).write_text(text, "utf-8")
        if "scenarios" in keys:
            result = await asyncio.to_thread(CliRunner().invoke, cli, ["test", str(file)])
            assert result.exit_code == 0, result.output
        elif "members" in keys:
            panel = Symposium.from_yaml(file, agents=self.agents.values())
            result = await panel.ainvoke(QUESTION)
            assert result.final and not result.partial
        else:
            self.agents = load_agents(file)


def _agents_among(values):
    for value in values:
        if isinstance(value, Agent):
            yield value
        elif isinstance(value, type) and issubclass(value, Agent) and value is not Agent:
            yield value()


async def run_block(block, script):
    """Python goes on from the Python above it on its page. YAML is a whole file."""
    above = [each for each in blocks_of(block.page) if each.line < block.line]
    above = [each for each in above if each.language == block.language == "python"]
    async with AsyncExitStack() as stack:
        example = Example(script, stack)
        for each in (*above, block):
            await example.run(each)
