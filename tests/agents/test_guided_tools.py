"""What the embedded model is shown of tools."""

import pytest

from antiphon_agents import Agent, Message, TextDelta, Thread, ToolCall, ToolResult, tool
from antiphon_agents.briefing import SessionOverrides
from antiphon_agents.models.base import ModelRequest
from antiphon_agents.models.guided_tools import without_tools
from antiphon_agents.models.local import LocalModel
from antiphon_agents.tool_loop import ToolLoop
from antiphon_agents.tools.confirmation import AWAITING
from tests.support.fake_model import FakeModel


@pytest.mark.parametrize(("output", "is_shown"), [("At work.", False), (AWAITING, True)])
def test_a_stock_answer_is_left_out_but_a_question_to_the_user_is_not(output, is_shown):
    messages = [
        Message.of("system", "Be brief."),
        Message.of("user", "Hard?"),
        Message("assistant", (ToolCall("c", "consult", "{}"),)),
        Message("tool", (ToolResult("c", output, say="One moment."),)),
        Message.of("assistant", "One moment."),
        Message.of("user", "Easy?"),
    ]
    first, *between, last = (m.text for m in without_tools(ModelRequest(messages)).messages)
    assert (first, bool(between), last) == ("Be brief.", is_shown, "Easy?")


@pytest.mark.virtual_time
@pytest.mark.parametrize("in_call", [False, True])
async def test_choosing_a_call_slowly_is_not_silence(in_call):
    @tool
    async def look_up(order: int) -> str:
        """Find an order."""
        return f"Order {order} has left."

    model = LocalModel("local:slow")
    slow_arguments = [6, '{"order":', 6, " 42}"]
    model._chats[False] = FakeModel([6, '"look_up"'], slow_arguments, "It has left.")
    agent = Agent("a", model=model, tools=[look_up], model_timeout=10)
    loop = ToolLoop(agent, Thread(), SessionOverrides(), in_call=in_call)
    steps = [step async for step in loop.run([Message.of("user", "Where is 42?")])]
    assert "".join(step.text for step in steps if isinstance(step, TextDelta)) == "It has left."
    assert "Order 42 has left." in model._chats[False].shown()[-1][1]
