"""What the embedded model is shown of tools."""

import pytest

from antiphon_agents import Message, ToolCall, ToolResult
from antiphon_agents.models.base import ModelRequest
from antiphon_agents.models.guided_tools import without_tools
from antiphon_agents.tools.confirmation import AWAITING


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
