"""An embedded model as its callers see it: started on first use, and ended when idle to free its memory."""

import asyncio
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from headwater import clock
from headwater.errors import Unavailable
from headwater.inference.embedded.files import Pinned

# A model that failed is not tried again for this long.
RETRY_SECONDS = 300
# A model that is needed again this soon after it rested stays for this long, since loading it costs more.
_BUSY_SECONDS = 1200
# Another caller waits for no more than this many inputs.
_BATCH = 16
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_VERBOSITY": "error",
}


class ModelMissing(Unavailable):
    """An embedded model cannot work now. The message says why, in a reader's words."""


class ModelProcess:
    def __init__(self, title: str, module: str, pinned: Pinned, idle_seconds: float) -> None:
        self.title = title
        self.pinned = pinned
        # The bytes that have come, while a download is under way.
        self.downloaded: int | None = None
        self._module = module
        self._idle_seconds = idle_seconds
        # Callers that wait for a download queue here, and leave the shared threads to pages.
        self._thread = ThreadPoolExecutor(1, module)
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._idle: threading.Timer | None = None
        self._failure: tuple[int, str] | None = None
        self._closed = False
        self._rested_at = 0
        self._stay = idle_seconds

    async def start(self) -> None:
        """Downloads and loads the model, unless it is running. Raises `ModelMissing`."""
        await asyncio.wrap_future(self._thread.submit(self._ask, []))

    async def answers(self, inputs: Sequence[Any]) -> list[Any]:
        found: list[Any] = []
        for start in range(0, len(inputs), _BATCH):
            found += await asyncio.wrap_future(
                self._thread.submit(self._ask, list(inputs[start : start + _BATCH]))
            )
        return found

    def close(self) -> None:
        self._closed = True
        # Killing it first frees the lock from a caller that waits for a download.
        if child := self._child:
            child.kill()
        self._rest()

    def _ask(self, inputs: list[Any]) -> list[Any]:
        with self._lock:
            if self._closed:
                raise ModelMissing(f"{self.title} has been shut down.")
            if self._failure and clock.now() < self._failure[0] + RETRY_SECONDS * clock.SECOND:
                raise ModelMissing(self._failure[1])
            try:
                if self._child is None or self._child.poll() is not None:
                    self._launch()
                answers: list[Any] = self._exchange(inputs)
            except ModelMissing as error:
                self._failure = (clock.now(), error.message)
                self._end()
                raise
            finally:
                self.downloaded = None
            if self._idle:
                self._idle.cancel()
            self._idle = threading.Timer(self._stay, self._rest)
            self._idle.daemon = True
            self._idle.start()
            return answers

    def _launch(self) -> None:
        self._end()
        is_busy = clock.now() < self._rested_at + _BUSY_SECONDS * clock.SECOND
        self._stay = _BUSY_SECONDS if is_busy else self._idle_seconds
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "headwater.inference.embedded.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_ENVIRONMENT | {k: v for k, v in os.environ.items() if not k.startswith("HEADWATER_")},
        )
        self._exchange((self._module, self.pinned))

    def _exchange(self, request: object) -> Any:
        assert self._child and self._child.stdin and self._child.stdout
        try:
            pickle.dump(request, self._child.stdin)
            self._child.stdin.flush()
            kind, value = pickle.load(self._child.stdout)
            while kind == "downloaded":
                self.downloaded = value
                kind, value = pickle.load(self._child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            kind, value = "failed", "stopped, perhaps because this machine is short of memory"
        if kind == "failed":
            raise ModelMissing(f"{self.title} {value}.")
        return value

    def _rest(self) -> None:
        with self._lock:
            self._rested_at = clock.now()
            self._end()

    def _end(self) -> None:
        if self._idle:
            self._idle.cancel()
        if child := self._child:
            self._child = None
            # Leaving the block closes the pipes and waits for the process.
            with suppress(OSError), child:
                child.kill()
