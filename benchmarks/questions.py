"""Questions for `antiphon eval`, with computed answers: python -m benchmarks.questions [COUNT]"""

import json
import random
import sys
from collections.abc import Iterator
from itertools import islice

THINGS = ("apples", "stamps", "marbles", "pencils", "tickets", "books")


def questions(chance: random.Random) -> Iterator[tuple[str, int]]:
    number = chance.randint
    while True:
        things = chance.choice(THINGS)
        a, b, c = number(20, 60), number(5, 19), number(3, 15)
        yield (
            f"A shop has {a} {things}. It sells {b} and then gets {c} more. "
            f"How many {things} does it have now?",
            a - b + c,
        )
        a, b, c = number(3, 9), number(4, 12), number(2, 9)
        yield (
            f"There are {a} boxes with {b} {things} in each. {c} {things} are lost. "
            "How many are left?",
            a * b - c,
        )
        a, b = number(3, 9), number(4, 15)
        yield f"{a} friends share {a * b} {things} equally. How many does each get?", b
        a, b = number(3, 9) * 10, number(2, 6)
        yield f"A train covers {a * b} km in {b} hours. How far does it go in 7 hours?", a * 7
        a, b = number(2, 9), number(10, 30)
        yield (
            f"A lamp and a bulb cost {2 * a + b} dollars together. The lamp costs {b} dollars "
            "more than the bulb. How many dollars does the bulb cost?",
            a,
        )


for question, answer in islice(questions(random.Random(0)), int([*sys.argv, 50][1])):
    print(json.dumps({"question": question, "answer": answer}))
