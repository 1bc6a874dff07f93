"""The Python and YAML blocks of the README and the docs."""

from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
LANGUAGES = {"python": "python", "py": "python", "python3": "python", "yaml": "yaml", "yml": "yaml"}


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    """That of its opening fence."""
    language: str
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def blocks_of(page):
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    fences = [token for token in tokens if token.type == "fence" and token.info.strip()]
    return [
        Block(page, fence.map[0] + 1, language, fence.content)
        for fence in fences
        if (language := LANGUAGES.get(fence.info.split()[0].lower()))
    ]


def all_blocks(root=ROOT):
    pages = [root / "README.md", *sorted((root / "docs").rglob("*.md"))]
    return [block for page in pages for block in blocks_of(page)]
