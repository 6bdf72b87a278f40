"""The playground in headless Chromium, and what differs between browsers in Firefox too."""

import asyncio
import contextlib
import itertools
import json
import time
from urllib.parse import urlsplit

import pytest

from serve_app.access.keys import digest
from serve_app.api.http.socket import Socket
from serve_app.api.playground import routes
from serve_app.errors import RequestError, Status, overloaded
from serve_app.replicas.reservation import Reservation
from serve_app.routing.router import Router
from serve_app.utterance.packets import Packetizer
from serve_app.utterance.utterance import Utterance
from tests.support.browser import PATIENCE_S, chromium, firefox
from tests.support.doors import native_turn, send, socket
from tests.support.fakes import until
from tests.support.rig import echo_cluster, piper_cluster

# Listens to what the worklet puts out, and notes what the page sends, lights and says.
# The typist rests only when a test says so.
SPY = """{
const spy = { sent: [], lit: [], delays: [], notices: [], sockets: [], peak: 0, loudness: () => 0 };
const later = setTimeout;
window.setTimeout = (act, ms) => (ms == 2000 ? void (spy.rest = act) : later(act, ms));
spy.words = () => [...document.querySelectorAll("#words span")].map((span) => span.textContent);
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
  if (!spy.sockets.includes(this)) spy.sockets.push(this);
  send.call(this, data);
};
new MutationObserver((changes) => {
  for (const { target, oldValue, type } of changes) {
    if (type == "childList") {
      if (target.id == "notice") spy.notices.push(target.textContent);
    } else if (target.matches("#words span") && !oldValue) {
      spy.lit.push([target.textContent, performance.now()]);
    } else if (target.id == "link" && target.dataset.state == "waiting") {
      spy.delays.push(parseFloat(target.textContent.split(" in ")[1]));
    }
  }
}).observe(document, { subtree: true, childList: true, attributeOldValue: true });
Object.assign(window, { spy, $ });
}"""
LONG = "The quick brown fox jumps over the lazy sleeping hound. "


@pytest.fixture(scope="module")
def browser(need, tmp_path_factory):
    need("chromium")
    with chromium(tmp_path_factory.mktemp("chromium")) as open_page:
        yield open_page


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def each_browser(request, need, tmp_path_factory):
    if request.param == "chromium":
        yield request.getfixturevalue("browser")
        return
    need("firefox-esr")
    need("pulseaudio")
    with firefox(tmp_path_factory.mktemp("firefox")) as open_page:
        yield open_page


@contextlib.asynccontextmanager
async def playground(browser, state="open", cluster=echo_cluster, **settings):
    async with cluster(**settings) as rig, browser(rig.url, SPY) as page:
        await page.until(f"$('link').dataset.state == {state!r}")
        yield rig, page
        assert {urlsplit(url).netloc for url in page.urls} <= {urlsplit(rig.url).netloc}
        assert not page.errors


async def words(page, last):
    """All that the server has said, once it has come to `last`."""
    return await page.until(f"spy.words().at(-1) == {json.dumps(last)} && spy.words()")


async def rest(page):
    await page.run("spy.rest()")


async def clear(page):
    await page.press("Escape")
    await page.run("($('text').value = '', $('words').replaceChildren(), spy.sent = [])")


async def notice(page, part):
    await page.until(f"$('notice').textContent.includes({json.dumps(part)})")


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
    async with playground(browser, cluster=piper_cluster) as (rig, page):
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
        await page.type("#text", "Hello th")
        await page.until("spy.lit.length && $('state').textContent == 'Waiting for text'")
        await page.type("#text", "ere")
        await rest(page)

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
        await page.until("spy.loudness() == 0")
        await page.run("spy.peak = 0; spy.lit = []")
        await until(lambda: not rig.router.utterances)
        await asyncio.sleep(0.2)
        assert await page.run("[spy.peak, spy.lit]") == [0, []]
        assert len(await sent(page, "cancel")) == 1

        # The second start leaves before the first turn's frames have come.
        await page.run("$('speak').click(); $('text').value = 'New turn.'; $('speak').click()")
        assert await lit(page, 2) == ["New", "turn."]
        assert await page.run("spy.sockets.length") == 1


async def test_a_long_text_is_sent_whole_and_paced_by_the_server(browser):
    async with playground(browser) as (rig, page):
        await speak(page, LONG * 400)
        await page.until("parseFloat($('buffered').textContent) > 9")
        (utterance,) = rig.router.utterances
        await until(lambda: utterance._playback.too_far_ahead_until > time.monotonic(), PATIENCE_S)
        assert await sent(page, "text") == [LONG * 400]


async def test_it_says_the_words_that_the_server_would(browser):
    # Over 400 characters, with little to say.
    text = f"Steps<!-- {LONG * 8} -->:\n\n1. One.\n\n2. Two.\n\n````\n```\nno\n\n```\n````\n\n"
    text += "End.\n\n```\ncode\n```"
    async with playground(browser) as (rig, page), socket(rig, "/v1/stream") as ws:
        await send(ws, {"start": {"wordTimings": True}}, {"text": text}, {"finalize": {}})
        events, _ = await native_turn(ws)
        whole = [word["text"] for e in events for word in e.get("words", {}).get("words", ())]
        await speak(page, text)
        assert await words(page, "End.") == whole
        await page.until("$('state').textContent == 'Idle'")
        assert not await page.run("spy.notices")

        await speak(page, "👍")
        await notice(page, "no words")
        await speak(page, "Привет, как дела")
        await notice(page, "was not said")
        assert await page.text("#words s") == "Привет, как дела"


async def test_each_word_is_said_once_however_it_is_edited(each_browser):
    edits = [
        (["one two", "Home", "zero "], "one two zero"),
        (["two", "Home", "one "], "one two"),
        (["the quck fox ", rest, back_to(6), "i"], "the quck fox quick"),
        (["hello ", "Backspace", "Backspace", "o world "], "hello world"),
        (["no no", rest, ". Go"], "no no Go"),
        (["see example.", lambda _: asyncio.sleep(1), "com now "], "see example.com now"),
        (["1. Eat\n2. Nap"], "Eat Nap"),
    ]
    async with playground(each_browser) as (_, page):
        for steps, said in edits:
            await clear(page)
            for step in steps:
                if callable(step):
                    await step(page)
                elif step in ("Home", "Backspace"):
                    await page.press(step)
                else:
                    await page.type("#text", step)
            await rest(page)
            assert await words(page, said.split()[-1]) == said.split()


def back_to(place):
    return lambda page: page.run(f"$('text').setSelectionRange({place}, {place})")


async def test_a_fresh_page_speaks_a_sample_and_shows_the_speed_in_use(each_browser):
    async with playground(each_browser) as (rig, page):
        await page.click("#speak")
        assert (await lit(page, 1))[0] == (await page.run("$('text').value")).split()[0]
        await page.until("spy.peak > 0.05")

        await page.run("$('speed').focus()")
        await page.press("Home")
        await page.go(rig.url + "/?elsewhere")
        await page.go_back()
        await page.until("!location.search")
        await page.until("$('speed')?.value == 0.5 && $('speed-shown').textContent == '0.50×'")


async def test_a_bad_style_keeps_its_notice_and_the_words(browser):
    async with playground(browser) as (_, page):
        place = await page.box("#speak")
        await page.type("#style", "pirate")
        await page.type("#text", "a ")
        await notice(page, "choose from")
        await page.type("#text", "b c d e f g h ")
        assert len(await page.run("spy.notices")) == len(await sent(page, "start")) == 1
        assert await page.box("#speak") == place

        await page.run("$('style').select()")
        await page.type("#style", "Friendly")
        await page.press("Tab")
        await rest(page)
        assert await words(page, "h") == list("abcdefgh")
        await page.until("!$('notice').textContent")
        assert not await page.run("spy.delays")

        # It is put right before the server's refusal has come.
        await page.run("""$('style').value = 'pirate'; $('text').value = 'Ahoy.';
            $('speak').click(); $('style').value = '';
            $('style').dispatchEvent(new Event('change'))""")
        assert await words(page, "Ahoy.") == ["Ahoy."]


async def test_a_paste_is_sent_as_it_was_written(browser):
    text = "Steps:\n\n1. One.\n\n```\ncode\n```\nEnd.\n"
    async with playground(browser) as (_, page):
        await page.run(f"$('text').value = {json.dumps(text)}; $('text').focus()")
        for command in ("selectAll", "cut", "paste"):
            await page.call("Input.dispatchKeyEvent", type="rawKeyDown", commands=[command])
        assert await words(page, "End.") == ["Steps:", "One.", "End."]
        assert await sent(page, "text") == [text]


async def test_a_failure_shows_no_word_twice_and_leaves_no_notice(browser, monkeypatch):
    send, place = Socket.send, Packetizer.place

    async def send_no_audio(socket, data):
        if not isinstance(data, bytes):
            await send(socket, data)

    def place_at_the_start(*args):
        if event := place(*args):
            for word in event.words.words:
                word.start_ms = word.end_ms = 0
        return event

    def fail(status):
        (utterance,) = rig.router.utterances
        utterance.fail(RequestError(status, "it broke"))

    async with playground(browser) as (rig, page):
        monkeypatch.setattr(Socket, "send", send_no_audio)
        await page.type("#text", "one two. ")
        await words(page, "two.")
        monkeypatch.undo()
        monkeypatch.setattr(Packetizer, "place", place_at_the_start)  # So all of them are heard.
        fail(Status.UNAVAILABLE)
        await page.until("spy.lit.at(-1)?.[0] == 'two.' && !$('notice').textContent")
        assert await page.run("spy.words()") == ["one", "two."]

        for status, word in [(Status.UNAVAILABLE, "Go!"), (Status.INTERNAL, "On!")]:
            await page.run("spy.sockets.at(-1).addEventListener('close', () => (spy.isCut = true))")
            fail(status)
            await page.until("spy.isCut && $('state').textContent == 'Idle' && delete spy.isCut")
            assert not await page.run("$('notice').textContent || !!$('words').querySelector('s')")
            await page.type("#text", f"{word} ")
            await page.until(f"spy.lit.at(-1)[0] == {word!r}")


async def test_text_typed_in_a_drain_is_spoken_after_the_restart(browser):
    async with playground(browser) as (rig, page):
        rig.router.is_stopping = True
        await page.type("#text", "kept for ")
        await notice(page, "stopping")
        await rig.replace_router()
        await page.type("#text", "later")
        await rest(page)
        await rig.restart_http()
        assert await words(page, "later") == ["kept", "for", "later"]
        await page.until("!$('notice').textContent && $('link').dataset.state == 'open'")
        forgive_network_errors(page)


@pytest.mark.parametrize("can_resume", [True, False])
async def test_no_word_is_lost_with_the_socket(browser, can_resume):
    async with playground(browser) as (rig, page):
        await page.type("#text", "one two. th")
        await lit(page, 2)
        await page.until("$('state').textContent == 'Waiting for text'")
        await rig.http.stop(0)
        rig.http = None
        await page.type("#text", "ree four")
        await notice(page, "Your text is kept")
        if not can_resume:
            rig.router._seal = Router(rig.settings, rig.cards, {}, b"another secret")._seal
        await rig.restart_http()
        await rest(page)
        said = await words(page, "four")
        # Without a checkpoint, a word that may have been cut short is said again.
        assert (said if can_resume else [*dict.fromkeys(said)]) == ["one", "two.", "three", "four"]
        assert said.count("one") == 1
        await page.until("!$('notice').textContent")
        forgive_network_errors(page)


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


@pytest.mark.parametrize("by_click", [True, False])
async def test_a_key_is_tried_by_the_first_speak(each_browser, tmp_path, by_click):
    (tmp_path / "keys").write_text(f"keys: [{{name: app, sha256: '{digest('a&b')}'}}]")
    auth = {"keys_file": tmp_path / "keys"}
    async with playground(each_browser, "locked", auth=auth) as (_, page):
        await notice(page, "API key")
        top = await page.run("$('speak').offsetTop")
        await page.run("$('text').value = 'Open.'")
        await page.type("#key", "a&b")
        await (page.click("#speak") if by_click else page.press("Enter", ctrl=True))
        assert await lit(page, 1) == ["Open."]
        await page.until("$('voice').length > 1 && !$('notice').textContent")
        assert (await page.run("$('speak').offsetTop")) == top

        await page.run("$('voice').add(new Option('', '{\"voice\": \"gone\"}', true, true))")
        await page.run("!!(spy.listed = $('voice').options[0])")
        await page.click("#speak")
        await page.until("!spy.listed.isConnected && $('notice').textContent.includes('NOT_FOUND')")
        assert "gone" in await page.run("$('voice').value")
        forgive_network_errors(page)


async def test_an_insecure_origin_is_explained(browser):
    async with echo_cluster() as rig:
        async with browser(rig.url.replace("127.0.0.1", "insecure.test")) as page:
            assert "HTTPS" in await page.until("document.getElementById('notice').textContent")
            assert await page.run("document.getElementById('speak').disabled")


async def test_the_player_tells_what_was_heard_before_a_barge_in(browser, monkeypatch):
    monkeypatch.delitem(routes._HEADERS, "Content-Security-Policy")  # As on another's page.
    async with playground(browser) as (_, page):
        await page.click("#stop")
        told = await page.run("""(async () => {
            const { Client, Player } = await import("./playground/firstword.js");
            const player = await Player.open(new Client(location.origin), { sampleRate: 16000 });
            player.speak("Hi!");
            await player.idle();
            const [whole, startMs] = [player.playedMs, player.queuedMs];
            const speech = player.speak("Go on. ".repeat(100));
            await new Promise((resolve) => (player.onProgress = () => {
                if (speech.heard(player.heardMs - startMs).length > 3) resolve();
            }));
            return [whole, player.interrupt(), speech.done.reason, player.bufferedMs];
        })()""")
    whole_ms, heard, *after = told
    assert whole_ms == pytest.approx(300, abs=1) and after == ["REASON_CANCELLED", 0]
    assert heard.startswith("Go on.") and ("Go on. " * 50).startswith(heard)


async def test_the_player_opens_an_utterance_only_when_its_turn_is_near(browser):
    async with playground(browser) as (_, page):
        await page.click("#stop")
        told = await page.run("""(async () => {
            const { Client, Player } = await import("./playground/firstword.js");
            const workletUrl = "playground/firstword.js";
            const player = await Player.open(new Client(location.origin), { workletUrl });
            const numStarts = () => spy.sent.filter((request) => request.start).length;
            const texts = ["One.", "Two.", "Go on. ".repeat(12), "Near.", "Last."];
            const speeches = texts.map((text) => player.speak(text));
            const counts = [];
            player.onEvent = ({ done }) => done && counts.push(numStarts());
            await speeches[3].finished;
            const bufferedMs = player.bufferedMs;
            await player.close();
            await player.close();
            return [counts.slice(0, 3), bufferedMs, speeches[4].done.reason];
        })()""")
    counts, buffered_ms, reason = told
    assert counts == [1, 2, 3] and buffered_ms < 8600 and reason == "REASON_CANCELLED"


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
