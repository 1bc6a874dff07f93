"""Phone calls with recorded voices and the real speech models."""

import asyncio
import shutil
from pathlib import Path

import pytest

from antiphon_agents import Agent
from antiphon_agents.transcription import decode_sound
from antiphon_gateway.gateway import Gateway
from antiphon_pipeline.speech.whole import transcribe_file
from benchmarks.words import word_errors, words
from tests.support import needs
from tests.support.bridged import stored
from tests.support.fake_model import FakeModel, calls
from tests.support.fake_speech import silence, together
from tests.support.files import wav
from tests.support.phones.office import LINES, greeted, heard
from tests.support.phones.sip import SipPhone
from tests.support.servers import open_gateway

ANSWER = "I have sent a link to your address. Goodbye."
MODULES = "g711 aufile aubridge sndfile account menu"


def baresip_folder(sound, account):
    program = Path(shutil.which("baresip")).resolve()
    Path("said.wav").write_bytes(wav(sound.resampled(8000)))
    Path("accounts").write_text(f"{account}\n")
    Path("config").write_text(
        "sip_listen 127.0.0.1:0\nnet_interface 127.0.0.1\nsnd_path .\n"
        "audio_source aufile,said.wav\naudio_player aubridge,none\naudio_alert aubridge,alert\n"
        f"module_path {program.parents[1]}/lib/baresip/modules\n"
        + "".join(f"module {name}.so\n" for name in MODULES.split())
    )
    return Path.cwd()


@pytest.mark.parametrize(("transport", "codec"), [("udp", "PCMU"), ("tcp", "PCMA")])
async def test_baresip_asks_and_records_the_answer(transport, codec):
    baresip, clip = needs.program("baresip", "baresip-core"), needs.clip("01cefd6f_03")
    account = f"<sip:pbx@127.0.0.1>;regint=0;auth_pass=secret;audio_codecs={codec}"
    folder = baresip_folder(together(silence(3), clip.audio, silence(40)), account)
    agent = Agent(
        "helper", model=(model := FakeModel([ANSWER, calls("end_call")])), greeting="Hello."
    )
    settings = {"sip_listen": 0, "sip_username": "pbx", "sip_password": "secret"}
    async with open_gateway(agent, kind=Gateway, **settings) as client:
        await client.gateway.start()
        address = f"sip:100@127.0.0.1:{client.gateway.phone.sip.wire.port};transport={transport}"
        command = baresip, "-4", "-f", folder, "-e", f"/dial {address}", "-t", "50"
        phone = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        async for line in phone.stdout:
            if b"terminated" in line:
                phone.terminate()
                break  # it says the word again as it exits
        await phone.communicate()
        recording = decode_sound(next(folder.glob("dump-*-dec.wav")).read_bytes())
        recorded = await transcribe_file(await client.gateway.speech(), recording)
    assert model.shown()[-1] == ("user", "I would like to reset my password.")
    assert word_errors(f"Hello. {ANSWER}", recorded) <= 2, recorded


async def test_speech_with_5_percent_loss_and_reordering_is_transcribed():
    clips = [clip for clip in needs.clips() if clip.kind == "utterance" and clip.language == "en"]
    clips = [clip for clip in clips if clip.audio.seconds < 4][:4]
    agent = Agent("helper", model=FakeModel("Yes."), greeting="Hello.")
    async with open_gateway(agent, kind=Gateway, **LINES) as client:
        await client.gateway.start()
        async with SipPhone(client, loss=0.05) as phone:
            thread = await greeted(phone)
            for clip in clips:
                await phone.play(together(clip.audio, silence(2)))
                await heard(phone, thread, "Yes.")
    said = " ".join(clip.text for clip in clips)
    transcript = " ".join(text for role, text in stored(thread) if role == "user")
    assert word_errors(said, transcript) <= 0.25 * len(words(said)), transcript
