"""Requests with the tool call that each should get. They are model-written and model-labelled.

The prompts for the embedded model were chosen on SHOP. HOME and TRAVEL are held out.
"""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Desk:
    name: str
    tools: object
    cases: list[tuple[str, str | None, dict[str, Any]]]
    """What the user says, the tool if any, and the arguments that have only one right value."""


class Shop:
    def order_status(self, order_id: str) -> None:
        """Look up where an order is."""

    def cancel_order(self, order_id: str) -> None:
        """Cancel an order that has not shipped."""

    def opening_hours(self) -> None:
        """Give the shop's opening hours."""

    def product_price(self, product: str) -> None:
        """Look up what a product costs."""


class Home:
    def set_lights(self, room: str, state: Literal["on", "off"]) -> None:
        """Switch the lights in a room on or off."""

    def set_timer(self, minutes: int) -> None:
        """Start a countdown timer."""

    def get_weather(self, city: str) -> None:
        """Get the weather forecast for a city."""

    def play_music(self, artist: str) -> None:
        """Play music by an artist."""


class Travel:
    def flight_status(self, flight_number: str) -> None:
        """Check whether a flight is on time."""

    def book_hotel(self, city: str, nights: int) -> None:
        """Reserve a hotel room."""

    def loyalty_points(self) -> None:
        """Give the caller's balance of loyalty points."""


SHOP = Desk(
    "shop",
    Shop(),
    [
        ("Where is order 42?", "order_status", {"order_id": "42"}),
        ("Has my order 1187 shipped yet?", "order_status", {"order_id": "1187"}),
        ("I'm still waiting for my parcel, number 903.", "order_status", {"order_id": "903"}),
        ("When will 77 arrive?", "order_status", {"order_id": "77"}),
        ("Can you track order 5 for me?", "order_status", {"order_id": "5"}),
        ("Please cancel order 43.", "cancel_order", {"order_id": "43"}),
        ("I don't want order 610 any more.", "cancel_order", {"order_id": "610"}),
        ("Call off my purchase, it's number 12.", "cancel_order", {"order_id": "12"}),
        ("I'd like to cancel 2201.", "cancel_order", {"order_id": "2201"}),
        ("When do you close today?", "opening_hours", {}),
        ("Are you open on Sundays?", "opening_hours", {}),
        ("What are your hours?", "opening_hours", {}),
        ("How much is the kettle?", "product_price", {"product": "kettle"}),
        ("What does a teapot cost?", "product_price", {"product": "teapot"}),
        ("I need the price of oolong.", "product_price", {"product": "oolong"}),
        ("Hello there.", None, {}),
        ("Thanks, that's all.", None, {}),
        ("What is the capital of France?", None, {}),
        ("Tell me a joke.", None, {}),
        ("How are you today?", None, {}),
        ("My name is Ada.", None, {}),
        ("Who am I speaking to?", None, {}),
        ("Okay, goodbye.", None, {}),
        ("Why is the sky blue?", None, {}),
    ],
)
HOME = Desk(
    "home",
    Home(),
    [
        ("Turn on the kitchen lights.", "set_lights", {"room": "kitchen", "state": "on"}),
        ("Lights off in the bedroom, please.", "set_lights", {"room": "bedroom", "state": "off"}),
        ("It's too dark in the hall.", "set_lights", {"room": "hall", "state": "on"}),
        ("Switch off the lamp in the garage.", "set_lights", {"room": "garage", "state": "off"}),
        ("Set a timer for ten minutes.", "set_timer", {"minutes": 10}),
        ("Count down 3 minutes for my egg.", "set_timer", {"minutes": 3}),
        ("Let me know when 25 minutes are up.", "set_timer", {"minutes": 25}),
        ("What's the weather in Oslo?", "get_weather", {"city": "Oslo"}),
        ("Will it rain in Lisbon tomorrow?", "get_weather", {"city": "Lisbon"}),
        ("Do I need a coat in Chicago?", "get_weather", {"city": "Chicago"}),
        ("How hot is it in Cairo?", "get_weather", {"city": "Cairo"}),
        ("Play something by Mozart.", "play_music", {"artist": "Mozart"}),
        ("I want to hear Chopin.", "play_music", {"artist": "Chopin"}),
        ("Put on some Bach.", "play_music", {"artist": "Bach"}),
        ("Good morning.", None, {}),
        ("Who wrote Hamlet?", None, {}),
        ("That was great, thank you.", None, {}),
        ("What is seven times eight?", None, {}),
        ("I had a long day.", None, {}),
        ("Can you hear me?", None, {}),
    ],
)
TRAVEL = Desk(
    "travel",
    Travel(),
    [
        ("Is flight BA117 on time?", "flight_status", {"flight_number": "BA117"}),
        ("Has LH400 been delayed?", "flight_status", {"flight_number": "LH400"}),
        ("When does SK52 land?", "flight_status", {"flight_number": "SK52"}),
        ("Check on AF9 for me.", "flight_status", {"flight_number": "AF9"}),
        ("Book a hotel in Rome for 2 nights.", "book_hotel", {"city": "Rome", "nights": 2}),
        (
            "I need a room in Vienna for three nights.",
            "book_hotel",
            {"city": "Vienna", "nights": 3},
        ),
        ("Find me a bed in Leeds, one night.", "book_hotel", {"city": "Leeds", "nights": 1}),
        ("How many points do I have?", "loyalty_points", {}),
        ("What's my loyalty balance?", "loyalty_points", {}),
        ("How many miles have I earned?", "loyalty_points", {}),
        ("Hi, is anyone there?", None, {}),
        ("Which language is spoken in Brazil?", None, {}),
        ("Never mind.", None, {}),
        ("You have been very helpful.", None, {}),
        ("How tall is Mount Everest?", None, {}),
        ("See you later.", None, {}),
    ],
)
