"""An order desk. Serve it with a model that calls tools:

antiphon serve examples/support.py --llm openai:gpt-6-luna
"""

from antiphon_agents import Agent, tool

ORDERS = {"42": "Shipped, and arrives on Friday.", "43": "Being packed."}


@tool
async def order_status(order_id: str) -> str:
    """Look up where an order is."""
    return ORDERS.get(order_id, "There is no such order.")


@tool(side_effects=True)
async def cancel_order(order_id: str) -> str:
    """Cancel an order that has not shipped."""
    if ORDERS.get(order_id) != "Being packed.":
        return "Only an order that is being packed can be cancelled."
    ORDERS[order_id] = "Cancelled."
    return ORDERS[order_id]


support = Agent(
    "support",
    instructions="You help callers with their orders. Answer in one or two spoken sentences.",
    tools=[order_status, cancel_order],
    greeting="Hello, this is the order desk. How can I help?",
    idle_prompt="Are you still there?",
)
