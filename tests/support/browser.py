"""Headless Chromium, driven by the DevTools protocol."""

import asyncio
import base64
import contextlib
import itertools
import json
import os
import signal
import subprocess
import time

from websockets.asyncio.client import connect

_FLAGS = [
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
    "--remote-debugging-port=0",
    # No name resolves but this one, which is loopback and yet no secure origin.
    "--host-resolver-rules=MAP insecure.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextlib.contextmanager
def chromium(profile):
    """Yields the browser's DevTools address."""
    command = ["chromium", *_FLAGS, f"--user-data-dir={profile}", "about:blank"]
    log, announced = profile / "log", profile / "DevToolsActivePort"
    with log.open("w") as out:
        process = subprocess.Popen(command, stdout=out, stderr=out, start_new_session=True)
    try:
        deadline = time.monotonic() + 30
        while len(lines := announced.read_text().split() if announced.exists() else []) < 2:
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        yield f"ws://127.0.0.1:{lines[0]}{lines[1]}"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Page:
    def __init__(self, socket):
        self.urls, self.errors = [], []
        self._socket, self._ids, self._replies, self._tab = socket, itertools.count(1), {}, {}

    async def call(self, method, **params):
        number = next(self._ids)
        self._replies[number] = waiting = asyncio.get_running_loop().create_future()
        message = {"id": number, "method": method, "params": params} | self._tab
        await self._socket.send(json.dumps(message))
        reply = await asyncio.wait_for(waiting, 20)
        assert "error" not in reply, reply
        return reply["result"]

    async def run(self, script):
        reply = await self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    async def until(self, script, timeout_s=10):
        deadline = time.monotonic() + timeout_s
        while not (value := await self.run(script)):
            if time.monotonic() > deadline:
                shown = await self.run("document.body.innerText")
                raise AssertionError(f"never true: {script}\n{self.errors}\n{shown}")
            await asyncio.sleep(0.02)
        return value

    async def text(self, selector):
        return await self.run(f"document.querySelector({selector!r}).textContent")

    async def type(self, selector, text):
        """As one edit, at the caret."""
        await self.run(f"document.querySelector({selector!r}).focus()")
        await self.call("Input.insertText", text=text)

    async def press(self, key, ctrl=False):
        code = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27}[key]
        details = {"key": key, "windowsVirtualKeyCode": code, "modifiers": 2 * ctrl}
        for kind in ("rawKeyDown", "keyUp"):
            await self.call("Input.dispatchKeyEvent", type=kind, **details)

    async def click(self, selector):
        box = await self.run(
            f"""{{ const found = document.querySelector({selector!r});
            found.scrollIntoView(); found.getBoundingClientRect().toJSON() }}"""
        )
        at = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            await self.call(
                "Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **at
            )

    async def screenshot(self):
        return base64.b64decode((await self.call("Page.captureScreenshot"))["data"])

    async def _read(self):
        async for data in self._socket:
            message = json.loads(data)
            method, params = message.get("method"), message.get("params", {})
            if (waiting := self._replies.pop(message.get("id"), None)) and not waiting.done():
                waiting.set_result(message)
            elif method in ("Network.requestWillBeSent", "Network.webSocketCreated"):
                self.urls.append(params.get("request", params)["url"])
            elif method == "Runtime.exceptionThrown" or _is_logged_error(params):
                self.errors.append(params)


def _is_logged_error(params):
    return "error" in (params.get("type"), params.get("entry", {}).get("level"))


@contextlib.asynccontextmanager
async def open_page(browser, url, script=""):
    """`script` runs before the page's own."""
    async with connect(browser, max_size=None, proxy=None) as socket:
        page = Page(socket)
        reading = asyncio.create_task(page._read())
        target = await page.call("Target.createTarget", url="about:blank")
        try:
            page._tab = await page.call("Target.attachToTarget", flatten=True, **target)
            for domain in ("Page", "Runtime", "Log", "Network"):
                await page.call(f"{domain}.enable")
            await page.call("Page.addScriptToEvaluateOnNewDocument", source=script)
            await page.call("Page.navigate", url=url)
            await page.until("location.protocol != 'about:' && document.readyState == 'complete'")
            yield page
        finally:
            await page.call("Target.closeTarget", **target)
            reading.cancel()
