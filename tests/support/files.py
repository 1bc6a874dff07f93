"""The smallest image, sound and documents."""

import base64
import io
import wave

import docx
import pypdf
from pypdf.generic import ContentStream, DictionaryObject, NameObject

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)
PNG_URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"


def wav(audio):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, audio.rate, 0, "NONE", ""))
        writer.writeframes(audio.samples.tobytes())
    return file.getvalue()


def pdf(*pages):
    """With one line of text on each page."""
    writer = pypdf.PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    fonts = DictionaryObject({NameObject("/F"): font})
    for text in pages:
        page, content = writer.add_blank_page(600, 800), ContentStream(None, writer)
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        content.set_data(f"BT /F 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def word(heading, text, *row):
    document = docx.Document()
    document.add_heading(heading, 1)
    document.add_paragraph(text)
    for cell, content in zip(document.add_table(1, len(row)).rows[0].cells, row, strict=True):
        cell.text = content
    document.save(file := io.BytesIO())
    return file.getvalue()
