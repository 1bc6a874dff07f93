"""A workflow with a listener: python examples/review.py"""

import asyncio

from antiphon_agents import Step, Workflow

reply_to_review = Workflow(
    "reply_to_review",
    [
        Step("complaint", "Name the complaint in this review: {input}", max_output_tokens=30),
        Step("reply", "Write a one-sentence apology from {shop}.", max_output_tokens=60),
    ],
    context={"shop": "The Tea House"},
)
reply_to_review.subscribe(lambda event: print(f"{event.duration:5.1f} s  {event.type}"))

results = asyncio.run(reply_to_review.run("Lovely room, but my tea was cold."))
print(results[-1].content)
