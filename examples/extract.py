"""A typed value from free text, with no gateway: python examples/extract.py"""

import asyncio

from pydantic import BaseModel

from antiphon_agents import prompt


class Booking(BaseModel):
    name: str
    guests: int


async def main() -> None:
    message = "Hello, this is Ada. I would like a table for 4 guests tonight."
    print(await prompt("Extract the booking.", message, output=Booking))


asyncio.run(main())
