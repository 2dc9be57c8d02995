"""The process in which one embedded model works. It answers lists of inputs until its input is closed."""

import importlib
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path

from headwater.errors import Unavailable
from headwater.inference.embedded.files import fetch


def main() -> None:
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    # A library that prints must not write into the replies.
    os.dup2(2, 1)

    def reply(kind: str, value: object) -> None:
        pickle.dump((kind, value), replies)
        replies.flush()

    _give_way()
    module, pinned = pickle.load(requests)
    try:
        network_class = importlib.import_module(f"headwater.inference.embedded.{module}").Network
        network = network_class(*fetch(pinned, lambda done: reply("downloaded", done)))
        reply("answer", None)
        while True:
            reply("answer", [network(one) for one in pickle.load(requests)])
    except ImportError as error:
        reply("failed", f"needs the Python package {error.name}, which is not installed or does not load")
    except MemoryError:
        reply("failed", "does not fit in this machine's memory")
    except Unavailable as error:
        reply("failed", error.message)


def _give_way() -> None:
    """Readers get the processor first, and a system that is short of memory ends this process first."""
    if sys.platform != "win32":
        os.nice(15)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        main()
