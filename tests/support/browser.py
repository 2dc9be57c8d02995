"""Starting Chromium, for the tests and the benchmark of the pages."""

import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # The browser's own pages cost more than those under test.
    "--no-startup-window",
    "--disable-extensions",
    "--disable-component-extensions-with-background-pages",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,SpareRendererForSitePerProcess",
    # Back must work without it, and Playwright cannot follow a page that it restores.
    "--disable-back-forward-cache",
    # A request to another host is seen by the test, and then goes nowhere.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-port=0",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]


@contextmanager
def chromium(program):
    """Gives the address for Playwright's `connect_over_cdp`, so one browser serves many event loops."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        log = Path(profile, "log")
        with log.open("w") as stderr:
            process = subprocess.Popen([program, *FLAGS, f"--user-data-dir={profile}"], stderr=stderr)
        try:
            while not (found := re.search(r"ws://\S+(?=\n)", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.05)
            yield found[0]
        finally:
            process.terminate()
            process.wait()
