"""The text of a document, in passages that each make sense alone."""

import io
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator

from ..errors import InputError, first_line
from ..symposium.stances import sentences

SUFFIXES = (
    ".md",
    ".markdown",
    ".mdx",
    ".rst",
    ".txt",
    ".text",
    ".html",
    ".htm",
    ".pdf",
    ".docx",
    ".doc",
)
LONGEST_PASSAGE = 700
HTML = re.compile(
    rb"(?is)(?:\xef\xbb\xbf)?\s*(?><\?xml.*?>\s*|<!--.*?-->\s*)*<(?:!doctype html|html|head|body)"
)
BLOCKS = "p div li tr dt dd pre br blockquote section article table"

Block = tuple[str, str]
"""A place in the document, and text from there."""


class NoText(InputError):
    pass


def read_passages(data: bytes, name: str) -> list[Block]:
    """The content tells the format, as far as it can. Raises InputError."""
    try:
        passages = list(_packed(_blocks(data, name)))
    except InputError:
        raise
    except Exception as error:  # the parsers raise every kind
        raise InputError(f"it is damaged ({first_line(error)[:100]})") from None
    if not passages:
        raise NoText("it has no text" + ", and may be a scan" * data.startswith(b"%PDF"))
    return passages


def html_text(page: bytes) -> str:
    """With its headings as in Markdown."""
    from bs4 import BeautifulSoup
    from bs4.dammit import EncodingDetector

    declared = EncodingDetector.find_declared_encoding(page, is_html=True)
    document = BeautifulSoup(as_text(page, declared), "html.parser")
    for clutter in document(["nav", "footer", "noscript", "title"]):
        clutter.decompose()
    for text in document.find_all(string=True):
        if type(text).__name__ == "NavigableString" and not text.find_parent("pre"):
            text.replace_with(re.sub(r"\s+", " ", str(text)))
    for heading in document(re.compile("^h[1-6]$")):
        heading.replace_with(f"\n\n{'#' * int(heading.name[1])} {heading.get_text().strip()}\n\n")
    for cell in document(["td", "th"]):
        cell.append(" | ")
    for block in document(BLOCKS.split()):
        block.insert_before("\n")
        block.insert_after("\n")
    return document.get_text()


def as_text(data: bytes, declared: str | None = None) -> str:
    from bs4 import UnicodeDammit

    encodings = ["utf-8", declared or "windows-1252"]
    return UnicodeDammit(data, user_encodings=encodings).unicode_markup or ""


def _blocks(data: bytes, name: str) -> Iterable[Block]:
    if data.startswith(b"%PDF") or name.lower().endswith(".pdf"):
        return _pdf(data)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("it is in Word's old format, or has a password. Save it as a plain .docx")
    if data.startswith(b"PK\x03\x04") or name.lower().endswith((".docx", ".doc")):
        return _sections(_word(data))
    is_html = HTML.match(data[:2000]) or name.lower().endswith((".html", ".htm"))
    if "\0" in (text := html_text(data) if is_html else as_text(data)):
        raise InputError("it is not text")
    return _sections(text)


def _pdf(data: bytes) -> Iterator[Block]:
    import pypdf

    reader = pypdf.PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise InputError("it has a password")
    for number, page in enumerate(reader.pages, 1):  # NFKC takes a typesetter's ligatures apart
        yield f"page {number}", unicodedata.normalize("NFKC", page.extract_text())


def _word(data: bytes) -> str:
    import docx
    from docx.table import Table

    lines = []
    for part in docx.Document(io.BytesIO(data)).iter_inner_content():
        if isinstance(part, Table):
            lines.append("\n".join(" | ".join(c.text for c in row.cells) for row in part.rows))
        else:
            level = re.fullmatch(r"Heading ([1-6])", (part.style and part.style.name) or "")
            lines.append(f"{'#' * int(level[1])} {part.text}" if level else part.text)
    return "\n\n".join(lines)


def _sections(text: str) -> Iterator[Block]:
    """Each under the trail of its headings, which often names its subject."""
    trail: dict[int, str] = {}
    lines, is_code = list[str](), False
    for line in text.splitlines():
        is_code ^= line.lstrip().startswith("```")
        if not is_code and (heading := re.match(r" ?(#{1,6})\s+(\S.*)", line)):
            yield " > ".join(trail.values()), "\n".join(lines)
            depth, lines = len(heading[1]), []
            trail = {k: v for k, v in trail.items() if k < depth}
            trail[depth] = " ".join(heading[2].strip("# \t").split())[:100]
        else:
            lines.append(line.rstrip())
    yield " > ".join(trail.values()), "\n".join(lines)


def _packed(blocks: Iterable[Block]) -> Iterator[Block]:
    for written_place, written in blocks:
        place, text = (unicodedata.normalize("NFC", each) for each in (written_place, written))
        passage = ""
        for piece in _pieces(text.replace("\0", "")):
            if passage and len(passage) + len(piece) >= LONGEST_PASSAGE:
                yield place, passage
                passage = ""
            passage = f"{passage}\n{piece}".strip("\n")
        if passage.strip():
            yield place, passage


def _pieces(text: str) -> Iterator[str]:
    """Paragraphs, or the rows or sentences of one that is too long."""
    for paragraph in filter(str.strip, re.split(r"\n\s*\n", text)):
        if len(paragraph) <= LONGEST_PASSAGE:
            yield paragraph.strip("\n")
            continue
        unwrapped = re.sub(r"\n(?=[a-z0-9(])", " ", paragraph)
        for sentence in sentences(unwrapped):
            yield from textwrap.wrap(sentence, LONGEST_PASSAGE)
