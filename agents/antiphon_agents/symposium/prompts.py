"""What the members are asked in each phase."""

from collections.abc import Mapping

from .members import Member

LEAD = "You lead a team. Hand subtasks to its specialists, check their work, and give one answer."
CODE = "Use run_python for any calculation or check that code can settle, and report what it gave."
CONCLUDE = 'End with a line that begins "Answer:" and gives your conclusion in the fewest words.'


def identity(member: Member) -> str:
    role = f" Your role: {member.role}" if member.role else ""
    return f"You are {member.name}, on a panel that works on a hard question.{role}"


class Prompts:
    """The task comes last, where small models heed it."""

    def __init__(self, task: str, max_words: int | None) -> None:
        self._task = f"Question: {task}"
        self._length = f" Use at most {max_words} words." if max_words else ""

    def answer(self) -> str:
        request = "Work this out by yourself. Show your reasoning and your evidence."
        return f"{request}{self._length} {CONCLUDE}\n\n{self._task}"

    def review(self, writeups: Mapping[str, str]) -> str:
        request = (
            "Review each write-up above, your own too: its strengths, weaknesses, missing checks, "
            "evidence and reproducibility. Do not rewrite any of them."
        )
        return f"{self._task}\n\n{_quoted('Write-up', writeups)}\n\n{request}{self._length}"

    def revise(self, name: str, writeup: str, reviews: Mapping[str, str]) -> str:
        request = (
            "Revise your own write-up, and no other. Correct what the reviews rightly fault, and "
            "keep what you still find right. It must stand by itself."
        )
        quotes = f"{_quoted('Your write-up', {name: writeup})}\n\n{_quoted('Review', reviews)}"
        return f"{quotes}\n\n{request}{self._length} {CONCLUDE}\n\n{self._task}"

    def report(self, writeups: Mapping[str, str], reviews: Mapping[str, str]) -> str:
        quotes = [_quoted("Review", reviews), _quoted("Final write-up", writeups)]
        request = (
            "Weigh the arguments, and report the panel's answer. Say what the members agree on, "
            "who dissents and why, what remains unknown, and how good the evidence is. In "
            "`spoken`, give the answer and its main reason in two plain sentences."
        )
        return "\n\n".join(filter(None, [*quotes, request, self._task]))


def _quoted(kind: str, texts: Mapping[str, str]) -> str:
    """Indented, so that no text can pass for another member's."""
    return "\n\n".join(
        f"{kind} ({name}):\n" + "\n".join(f"  {line}" for line in text.splitlines())
        for name, text in texts.items()
    )
