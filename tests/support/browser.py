"""Headless Chromium over the DevTools protocol, and Firefox over WebDriver BiDi."""

import asyncio
import base64
import contextlib
import itertools
import json
import os
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

from websockets.asyncio.client import connect

PATIENCE_S = 15
_CHROMIUM_FLAGS = [
    "--headless",
    "--no-sandbox",  # It refuses to run as root otherwise, and opens only our own page.
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-gpu",
    "--disable-sync",
    "--disable-audio-output",  # A clock stands in for the sound card.
    "--disable-back-forward-cache",  # Going back then loads the page, and restores its controls.
    "--remote-debugging-port=0",
    # No name resolves but this one, which is loopback and yet no secure origin.
    "--host-resolver-rules=MAP insecure.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.sessionhistory.max_total_viewers": 0,
    # Each process costs a second or so to start.
    "fission.autostart": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.ipc.keepProcessesAlive.web": 1,
    "browser.newtabpage.enabled": False,
    "layout.frame_rate": 10,
}
_KEYS = {  # Windows' code, and WebDriver's.
    "Backspace": (8, "\ue003"),
    "Tab": (9, "\ue004"),
    "Enter": (13, "\ue006"),
    "Escape": (27, "\ue00c"),
    "Home": (36, "\ue011"),
}


@contextlib.contextmanager
def _running(command, profile, announcement, read_address):
    log, announced = profile / f"{command[0]}.log", profile / announcement
    env = os.environ | {"HOME": str(profile), "PULSE_SERVER": f"unix:{profile}/sound"}
    with log.open("w") as out:
        process = subprocess.Popen(command, stdout=out, stderr=out, env=env, start_new_session=True)
    try:
        deadline, address = time.monotonic() + 3 * PATIENCE_S, None
        while not address:
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
            with contextlib.suppress(FileNotFoundError, ValueError, IndexError):
                address = read_address(announced)
        yield address
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def chromium(profile):
    """Yields what opens a page."""
    command = ["chromium", *_CHROMIUM_FLAGS, f"--user-data-dir={profile}", "about:blank"]

    def read(path):
        return "ws://127.0.0.1:{}{}".format(*path.read_text().split())

    with _running(command, profile, "DevToolsActivePort", read) as address:
        yield partial(_open_page, ChromiumPage, address)


@contextlib.contextmanager
def firefox(profile):
    """Yields what opens a page."""
    lines = (f"user_pref({json.dumps(list(p))[1:-1]});" for p in _FIREFOX_PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = ["firefox-esr", "--headless", "--profile", profile, "--remote-debugging-port=0"]

    def read(path):
        return f"ws://127.0.0.1:{json.loads(path.read_text())['ws_port']}/session"

    # Firefox plays nothing without a sound card.
    sound = ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"]
    sound += ["--realtime=no", "--high-priority=no", "--load=module-null-sink"]
    sound += [f"--load=module-native-protocol-unix auth-anonymous=1 socket={profile}/sound"]
    with (
        _running(sound, profile, "sound", Path.exists),
        _running(command, profile, "WebDriverBiDiServer.json", read) as address,
    ):
        yield partial(_open_page, FirefoxPage, address)


class Page:
    def __init__(self, socket):
        self.urls, self.errors = [], []
        self._socket, self._ids, self._replies, self._tab = socket, itertools.count(1), {}, {}

    async def call(self, method, **params):
        number = next(self._ids)
        self._replies[number] = waiting = asyncio.get_running_loop().create_future()
        message = {"id": number, "method": method, "params": params} | self._tab
        await self._socket.send(json.dumps(message))
        reply = await asyncio.wait_for(waiting, 2 * PATIENCE_S)
        assert "error" not in reply and "exceptionDetails" not in reply["result"], reply
        return reply["result"]

    async def until(self, script):
        """Waits in the page, which costs far less than asking again and again."""
        value = await self.run(
            f"""(async () => {{
                const end = performance.now() + {1000 * PATIENCE_S};
                while (performance.now() < end) {{
                    const value = {script};
                    if (value) return value;
                    await new Promise((resolve) => setTimeout(resolve, 20));
                }}
            }})()"""
        )
        if not value:
            shown = await self.run("document.body.innerText")
            raise AssertionError(f"never true: {script}\n{self.errors}\n{shown}")
        return value

    async def text(self, selector):
        return await self.run(f"document.querySelector({selector!r}).textContent")

    async def type(self, selector, text):
        """Letter by letter, at the caret."""
        await self.run(f"document.querySelector({selector!r}).focus()")
        await self._type(text)

    async def box(self, selector):
        found = f"document.querySelector({selector!r})"
        return await self.run(f"{found}.getBoundingClientRect().toJSON()")

    async def click(self, selector):
        await self.run(f"document.querySelector({selector!r}).scrollIntoView({{block: 'center'}})")
        box = await self.box(selector)
        await self._click(round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2))

    async def read(self):
        async for data in self._socket:
            message = json.loads(data)
            if (waiting := self._replies.pop(message.get("id"), None)) and not waiting.done():
                waiting.set_result(message)
            else:
                self._note(message.get("method"), message.get("params", {}))


class ChromiumPage(Page):
    async def open(self, script):
        self._loaded = asyncio.Event()
        self._target = await self.call("Target.createTarget", url="about:blank")
        self._tab = await self.call("Target.attachToTarget", flatten=True, **self._target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            await self.call(f"{domain}.enable")
        await self.call("Page.addScriptToEvaluateOnNewDocument", source=script)

    async def close(self):
        await self.call("Target.closeTarget", **self._target)

    async def go(self, url):
        await self.call("Page.navigate", url=url)
        await self.until("location.protocol != 'about:' && document.readyState == 'complete'")

    async def go_back(self):
        self._loaded.clear()
        await self.run("history.back()")
        await self._loaded.wait()

    async def run(self, script):
        options = {"returnByValue": True, "awaitPromise": True}
        reply = await self.call("Runtime.evaluate", expression=script, **options)
        return reply["result"].get("value")

    async def press(self, key, ctrl=False):
        details = {"key": key, "windowsVirtualKeyCode": _KEYS[key][0], "modifiers": 2 * ctrl}
        for kind in ("rawKeyDown", "keyUp"):
            await self.call("Input.dispatchKeyEvent", type=kind, **details)

    async def screenshot(self):
        return base64.b64decode((await self.call("Page.captureScreenshot"))["data"])

    async def _type(self, text):
        for letter in text:
            await self.call("Input.insertText", text=letter)

    async def _click(self, x, y):
        details = {"x": x, "y": y, "button": "left", "clickCount": 1}
        for kind in ("mousePressed", "mouseReleased"):
            await self.call("Input.dispatchMouseEvent", type=kind, **details)

    def _note(self, method, params):
        entry = params.get("entry", {})
        is_logged = "error" in (params.get("type"), entry.get("level"))
        if method in ("Network.requestWillBeSent", "Network.webSocketCreated"):
            self.urls.append(params.get("request", params)["url"])
        elif method == "Page.loadEventFired":
            self._loaded.set()
        elif method == "Runtime.exceptionThrown" or is_logged:
            self.errors.append(params)


class FirefoxPage(Page):
    async def open(self, script):
        await self.call("session.new", capabilities={})
        await self.call("session.subscribe", events=["log.entryAdded"])
        (tab,) = (await self.call("browsingContext.getTree", maxDepth=0))["contexts"]
        self._context = {"context": tab["context"]}
        await self.call("script.addPreloadScript", functionDeclaration=f"() => {{ {script} }}")

    async def close(self):
        await self.go("about:blank")
        await self.call("session.end")

    async def go(self, url):
        await self.call("browsingContext.navigate", url=url, wait="complete", **self._context)

    async def go_back(self):
        await self.call("browsingContext.traverseHistory", delta=-1, **self._context)

    async def run(self, script):
        """`script` is an expression."""
        as_json = f"Promise.resolve(({script})).then((value) => JSON.stringify(value ?? null))"
        options = {"target": self._context, "awaitPromise": True}
        reply = await self.call("script.evaluate", expression=as_json, **options)
        return json.loads(reply["result"]["value"])

    async def press(self, key, ctrl=False):
        await self._strike([["\ue009"] * ctrl + [_KEYS[key][1]]])

    async def _type(self, text):
        await self._strike(text.replace("\n", _KEYS["Enter"][1]))

    async def _strike(self, chords):
        kinds = ("keyDown", "keyUp")
        steps = [{"type": t, "value": key} for keys in chords for t in kinds for key in keys]
        await self._act("key", steps)

    async def _click(self, x, y):
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        await self._act("pointer", [{"type": "pointerMove", "x": x, "y": y}, *presses])

    async def _act(self, device, steps):
        actions = [{"type": device, "id": device, "actions": steps}]
        await self.call("input.performActions", actions=actions, **self._context)

    def _note(self, method, params):
        if params.get("level") == "error":
            self.errors.append(params)


@contextlib.asynccontextmanager
async def _open_page(kind, address, url, script=""):
    """`script` runs before the page's own."""
    async with connect(address, max_size=None, proxy=None, ping_interval=None) as socket:
        page = kind(socket)
        reading = asyncio.create_task(page.read())
        await page.open(script)
        try:
            await page.go(url)
            yield page
        finally:
            await page.close()
            reading.cancel()
