"""A file of questions with checkable answers, and the checking."""

import re
from pathlib import Path
from typing import Annotated

import pydantic

from antiphon_agents import InputError
from antiphon_agents.errors import describe_invalid, first_line
from antiphon_agents.knowledge.terms import has_phrase
from antiphon_agents.symposium.stances import NUMBER, conclusion, plain_number, stance

Filled = Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=1)]


class Question(pydantic.BaseModel, coerce_numbers_to_str=True):
    question: Filled
    answer: Filled

    def read(self, writeup: str) -> str:
        """What a write-up answers. For a number, the last one in its conclusion."""
        given, right = stance(writeup), stance(self.answer)
        if NUMBER.fullmatch(self.answer) and (numbers := NUMBER.findall(conclusion(writeup))):
            return plain_number(numbers[-1])
        has_it = re.search(rf"(?<!\bnot )(?<!\S){re.escape(right)}(?!\S)", given)
        return right if has_it and (len(right) > 1 or given.startswith(right)) else given

    def is_right(self, writeup: str) -> bool:
        return self.read(writeup) == stance(self.answer)

    def is_stated_in(self, text: str) -> bool:
        """For a short answer in prose: it has the right one's words, in a row."""
        return has_phrase(text, self.answer)


def read_questions(file: Path) -> list[Question]:
    try:
        lines = file.read_text("utf-8-sig").split("\n")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {file} as UTF-8 text: {first_line(error)}.") from None
    questions = []
    for number, line in enumerate(lines, 1):
        try:
            questions += [Question.model_validate_json(line)] if line.strip() else []
        except pydantic.ValidationError as error:
            raise InputError(
                f"{file}, line {number}: {describe_invalid(error)}. "
                'Each line is like {"question": "What is 6 times 7?", "answer": 42}.'
            ) from None
    if not questions:
        raise InputError(f"{file} has no questions.")
    return questions
