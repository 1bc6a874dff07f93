"""The smallest image and sound."""

import base64
import io
import wave

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)
PNG_URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"


def wav(audio):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, audio.rate, 0, "NONE", ""))
        writer.writeframes(audio.samples.tobytes())
    return file.getvalue()
