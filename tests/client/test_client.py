import asyncio
import subprocess
import sys
import threading

import pytest

from firstword import AsyncClient, Client, FirstwordError
from serve_app.api.ports import free_ports
from tests.support.fakes import echo_cluster, heard, until


def test_the_client_imports_nothing_heavy():
    code = "import sys, firstword; print({'ray', 'torch', 'numpy', 'serve_app'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


async def test_the_blocking_client_speaks_text_and_pieces():
    def use(address):
        with Client(address) as client, client.speak(iter(["In pie", "ces."])) as speech:
            said = heard(speech.read()), heard(client.speak("Whole.").read())
            return said, speech.started.sample_rate, speech.done.audio_ms, client.voices()[1].name

    async with echo_cluster() as rig:
        result = await asyncio.to_thread(use, rig.address)
    assert result == (("In pieces.", "Whole."), 8000, 1000, "other")


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_failing_text_source_raises_in_the_reader(is_async):
    def tokens():
        yield "Some "
        raise KeyError("the LLM failed")

    async def async_tokens():
        for token in tokens():
            yield token

    async with echo_cluster() as rig, AsyncClient(rig.address) as client:
        with pytest.raises(KeyError, match="the LLM failed"):
            await client.speak(async_tokens() if is_async else tokens()).read()
        await rig.until_idle()


async def test_a_read_that_timed_out_loses_no_audio():
    async with echo_cluster() as rig, AsyncClient(rig.address) as client:
        speech = client.stream()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(speech.read(), 0.1)
        speech.send("All here.")
        speech.finalize()
        assert heard(await speech.read()) == "All here."


async def test_cancelled_utterances_end_quietly_and_leave_no_threads():
    async with echo_cluster() as rig, AsyncClient(rig.address) as client:
        before = threading.active_count()
        for _ in range(20):
            async with client.stream() as speech:
                speech.send("Cut short ")
                async for _ in speech:
                    speech.cancel()
            assert speech.done is None
        await rig.until_idle()
        await until(lambda: threading.active_count() <= before + 2)


def test_no_server_is_unavailable():
    with Client(f"127.0.0.1:{free_ports(1)[0]}") as client:  # noqa: SIM117
        with pytest.raises(FirstwordError, match="UNAVAILABLE"):
            client.speak("Hello").read()
