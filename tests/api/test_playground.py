"""The playground in headless Chromium, against real Piper speech."""

import asyncio
import contextlib
import itertools
import json
from urllib.parse import urlsplit

import pytest

from serve_app.access.keys import digest
from serve_app.api.http.socket import Socket
from serve_app.errors import overloaded
from serve_app.replicas.reservation import Reservation
from serve_app.utterance.packets import Packetizer
from serve_app.utterance.utterance import Utterance
from tests.support.browser import chromium, open_page
from tests.support.fakes import until
from tests.support.rig import piper_cluster

# Listens to what the worklet puts out, and notes what the page sends, lights and says of its link.
SPY = """{
const spy = { sent: [], lit: [], delays: [], peak: 0, loudness: () => 0 };
const $ = (id) => document.getElementById(id);
const { connect } = AudioNode.prototype, { send } = WebSocket.prototype;
AudioNode.prototype.connect = function (to) {
  const ear = new AnalyserNode(this.context, { fftSize: 1024 }), heard = new Float32Array(1024);
  connect.call(this, ear);
  spy.loudness = () => (ear.getFloatTimeDomainData(heard), Math.max(...heard.map(Math.abs)));
  setInterval(() => (spy.peak = Math.max(spy.peak, spy.loudness())), 20);
  return connect.call(this, to);
};
WebSocket.prototype.send = function (data) {
  spy.sent.push(JSON.parse(data));
  if (spy.sent.at(-1).start) spy.bufferedAtStart = parseFloat($("buffered").textContent);
  send.call(this, data);
};
new MutationObserver((changes) => {
  for (const { target, oldValue } of changes) {
    if (target.matches("#words span") && !oldValue) {
      spy.lit.push([target.textContent, performance.now()]);
    } else if (target.id == "link" && target.dataset.state == "waiting") {
      spy.delays.push(parseFloat(target.textContent.split(" in ")[1]));
    }
  }
}).observe(document, { subtree: true, attributeOldValue: true });
Object.assign(window, { spy, $ });
}"""
LONG = "The quick brown fox jumps over the lazy sleeping hound. "


@pytest.fixture(scope="module")
def browser(need, tmp_path_factory):
    need("chromium")
    with chromium(tmp_path_factory.mktemp("chromium")) as address:
        yield address


@contextlib.asynccontextmanager
async def playground(browser, state="open", **settings):
    async with piper_cluster(**settings) as rig, open_page(browser, rig.url, SPY) as page:
        await page.until(f"$('link').dataset.state == {state!r}")
        yield rig, page
        assert {urlsplit(url).netloc for url in page.urls} == {urlsplit(rig.url).netloc}
        assert not page.errors


async def speak(page, text):
    await page.run(f"$('text').value = {json.dumps(text)}")
    await page.click("#speak")


async def sent(page, kind):
    return [request[kind] for request in await page.run("spy.sent") if kind in request]


async def lit(page, count):
    await page.until(f"spy.lit.length >= {count}")
    return [word for word, _ in await page.run("spy.lit")]


def forgive_network_errors(page):
    page.errors[:] = [e for e in page.errors if e.get("entry", {}).get("source") != "network"]


async def test_speak_plays_the_text_and_lights_each_word_in_time(browser, monkeypatch):
    starts, place = [], Packetizer.place

    def place_in_markup(*args):
        if event := place(*args):
            for word in event.words.words:
                word.text = f"<b>{word.text}</b>"  # The server strips a user's own tags.
                starts.append(word.start_ms)
        return event

    monkeypatch.setattr(Packetizer, "place", place_in_markup)
    async with playground(browser) as (rig, page):
        await page.until("$('voice').length > 1")
        await page.run("$('voice').selectedIndex = 1; $('speed').value = 1.5")
        await page.type("#style", "alert")
        await speak(page, "It costs $5 for one.")

        assert await lit(page, 5) == [f"<b>{w}</b>" for w in ("It", "costs", "$5", "for", "one.")]
        times = [at for _, at in await page.run("spy.lit")]
        assert times[-1] - times[0] == pytest.approx(starts[-1] - starts[0], rel=0.5)
        assert await page.run("spy.peak") > 0.05
        (start,) = await sent(page, "start")
        assert (start["model"], start["speed"], start["style"]) == (rig.cards[0].name, 1.5, "alert")

        rows = await page.run("[...document.querySelectorAll('.time')].map((e) => e.textContent)")
        parts = [float(row.split()[0]) for row in rows]
        assert len(parts) == 7 and min(parts[2], parts[3], parts[6]) > 0
        assert sum(parts) == pytest.approx(float((await page.text("#total")).split()[0]), abs=4)
        await page.until("$('state').textContent == 'Idle' && !document.querySelector('.now')")


async def test_typing_is_heard_in_whole_words_and_a_pause_is_no_underrun(browser, monkeypatch):
    reports = []
    monkeypatch.setattr(Utterance, "report_playback", lambda _, ms: reports.append(ms))
    async with playground(browser) as (_, page):
        for letter in "Hello th":
            await page.type("#text", letter)
        async with asyncio.timeout(10):  # Slips of the finger, so that the typist never rests.
            while not await page.run(
                "spy.lit.length && $('state').textContent == 'Waiting for text'"
            ):
                await page.type("#text", "x")
                await page.press("Backspace")
                await asyncio.sleep(0.1)
        await page.type("#text", "ere")

        assert await lit(page, 2) == ["Hello", "there"]
        assert await sent(page, "text") == ["Hello ", "there "]
        assert len(await sent(page, "start")) == len(await sent(page, "finalize")) == 1
        assert await page.text("#underruns") == "0"
        assert max(reports) > 0 and 0 in reports


async def test_audio_that_comes_late_is_an_underrun(browser, monkeypatch):
    send, numbers, released = Socket.send, itertools.count(), asyncio.Event()

    async def send_late(socket, data):
        if isinstance(data, bytes) and next(numbers) == 1:
            await released.wait()
        await send(socket, data)

    monkeypatch.setattr(Socket, "send", send_late)
    async with playground(browser) as (_, page):
        await speak(page, LONG)
        await page.until("spy.lit.length && $('buffered').textContent == '0.00 s'")
        released.set()
        await page.until("$('underruns').textContent > 0 && $('dry').getAttribute('d')")


async def test_stop_silences_at_once_and_the_socket_speaks_again(browser):
    async with playground(browser) as (rig, page):
        await speak(page, LONG * 40)
        await page.until("parseFloat($('buffered').textContent) > 1 && spy.loudness() > 0.02")
        await page.press("Escape")
        await page.until("spy.loudness() == 0", timeout_s=0.5)
        await page.run("spy.peak = 0; spy.lit = []")
        await until(lambda: not rig.router.utterances)
        await asyncio.sleep(0.2)
        assert await page.run("[spy.peak, spy.lit]") == [0, []]
        assert len(await sent(page, "cancel")) == 1

        # The second start leaves before the first turn's frames have come.
        await page.run("$('speak').click(); $('text').value = 'New turn.'; $('speak').click()")
        assert await lit(page, 2) == ["New", "turn."]
        assert sum(url.startswith("ws:") for url in page.urls) == 1


async def test_a_long_text_waits_at_the_high_watermark(browser):
    text = '<break time="9s"/>' + "-" * 400 + " One.\n\nTwo."
    async with playground(browser) as (_, page):
        await speak(page, text)
        await page.until("parseFloat($('buffered').textContent) > 8")
        await page.until("spy.sent.some((request) => request.text == 'Two.')")
        assert "".join(await sent(page, "text")) == text
        assert 7.5 < await page.run("spy.bufferedAtStart") < 8.3


async def test_it_reconnects_with_backoff_and_says_what_waited(browser):
    async with playground(browser) as (rig, page):
        await page.until("$('voice').length > 1")
        await rig.http.stop(0)
        rig.http = None
        first, second, *_ = await page.until("spy.delays.length > 1 && spy.delays")
        assert first < second
        await speak(page, "Back again.")
        await rig.restart_http()
        assert await lit(page, 2) == ["Back", "again."]
        forgive_network_errors(page)


async def test_a_key_unlocks_it_and_a_refusal_is_shown(browser, tmp_path):
    (tmp_path / "keys").write_text(f"keys: [{{name: app, sha256: '{digest('a&b')}'}}]")
    async with playground(browser, "locked", auth={"keys_file": tmp_path / "keys"}) as (_, page):
        assert "API key" in await page.text("#notice")
        await page.type("#key", "a&b")
        await page.press("Tab")
        await page.until("$('voice').length > 1")
        await page.run("$('text').value = 'Open.'")
        await page.press("Enter", ctrl=True)
        assert await lit(page, 1) == ["Open."]

        await page.run("$('voice').add(new Option('', '{\"voice\": \"gone\"}', true, true))")
        await page.click("#speak")
        await page.until("$('notice').textContent.includes('NOT_FOUND')")
        forgive_network_errors(page)


async def test_an_insecure_origin_is_explained(browser):
    async with piper_cluster() as rig:
        async with open_page(browser, rig.url.replace("127.0.0.1", "insecure.test")) as page:
            assert "HTTPS" in await page.until("document.getElementById('notice').textContent")
            assert await page.run("document.getElementById('speak').disabled")


async def test_text_that_found_no_room_is_sent_again(browser, monkeypatch):
    refusals = [overloaded("queue", "no room")]

    async def refuse_once(self):
        await asyncio.sleep(0)  # `Started` goes first.
        raise refusals.pop()

    monkeypatch.setattr(Reservation, "claim_at_once", lambda self: not refusals)
    monkeypatch.setattr(Reservation, "claim", refuse_once)
    async with playground(browser) as (_, page):
        await speak(page, "Said once.")
        await lit(page, 2)
        assert await sent(page, "text") == ["Said once."] * 2
