"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import json
import os
import select
import shutil
import socket
import subprocess

from harness.waiting import LIMIT, wait_for

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--window-size=1280,900",
    # Nothing may leave this machine.
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
KEY_CODES = {"Enter": 13, "Tab": 9, "ArrowRight": 39, "ArrowDown": 40}


class Browser:
    """One tab. It keeps its profile in `folder`."""

    def __init__(self, folder):
        self.socket, theirs = socket.socketpair()
        flags = [*FLAGS, f"--user-data-dir={folder}/profile", *["--no-sandbox"] * (os.geteuid() == 0)]
        with theirs:
            # Chromium reads from descriptor 3 and writes to 4.
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 4>&0 </dev/null', "-", CHROMIUM, *flags, "about:blank"],
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"HOME": str(folder)},
            )
        self.unread, self.calls, self.session, self.events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.call("Page.setLifecycleEventsEnabled", enabled=True)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()  # Chromium ends with its pipe.
        try:
            self.process.wait(LIMIT)
        finally:
            self.process.kill()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.socket], [], [], LIMIT)[0], "Chromium does not answer"
            piece = self.socket.recv(1 << 20)
            assert piece, "Chromium has ended"
            self.unread += piece
        text, _, self.unread = self.unread.partition(b"\0")
        return json.loads(text)

    def call(self, method, **parameters):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": parameters} | self.session
        self.socket.sendall(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.calls:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    @property
    def requests(self):
        urls = [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith("data:")]

    @property
    def console(self):
        """Everything that was logged or thrown."""
        methods = ("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded")
        return [event for method in methods for event in self.seen(method)]

    def open(self, path, fragment=""):
        """Returns once the page has loaded and been painted."""
        self.load("about:blank")  # Otherwise a change of the fragment alone would load nothing.
        self.load(path.resolve().as_uri() + (fragment and f"#{fragment}"))
        self.wait_until_painted()

    def load(self, url):
        loader = self.call("Page.navigate", url=url)["loaderId"]
        while not any(
            e["name"] == "load" and e["loaderId"] == loader for e in self.seen("Page.lifecycleEvent")
        ):
            self.events.append(self.receive())

    def wait_until_painted(self):
        self.evaluate(
            "new Promise(function check(done) {"
            "  requestAnimationFrame(() => (document.body.dataset.ready ? setTimeout(done) : check(done)));"
            "})"
        )

    def reload(self):
        loads = len(self.seen("Page.loadEventFired"))
        self.call("Page.reload")
        while len(self.seen("Page.loadEventFired")) == loads:
            self.events.append(self.receive())
        self.wait_until_painted()

    def back(self):
        """Within the page."""
        self.evaluate("new Promise((done) => { onpopstate = () => done(); history.back(); })")

    def resize(self, width, height):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )

    def paste(self):
        """What the clipboard holds."""
        self.evaluate(
            "window.pasted = new Promise((done) => addEventListener('paste',"
            "  (event) => done(event.clipboardData.getData('text')), { once: true })); undefined"
        )
        self.call("Input.dispatchKeyEvent", type="keyDown", key="v", modifiers=2, commands=["paste"])
        return self.evaluate("window.pasted")

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => e.textContent)"
        )

    def wait_for_texts(self, selector):
        return wait_for(lambda: self.texts(selector), selector)

    def click(self, selector):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).click()")

    def focus(self, selector):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).focus()")

    def press(self, key):
        text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
        code = KEY_CODES.get(key, 0)
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text, windowsVirtualKeyCode=code)
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)

    def type(self, text):
        """Replaces the text of the field that has the focus."""
        self.evaluate("document.activeElement.select()")
        self.call("Input.insertText", text=text)
