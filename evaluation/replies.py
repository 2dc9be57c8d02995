"""A model whose replies are kept on disk with the seconds they took, so that an evaluation can resume."""

import json
import time
from pathlib import Path

import msgspec

from headwater.inference.completion import Completion
from headwater.inference.model import Model
from headwater.runs.sift.questions import Questions, digest


class Replies:
    def __init__(self, model: Model, path: Path, logprobs: bool = True) -> None:
        self.model = model
        # The seconds of each distinct request since this was last cleared.
        self.spent: dict[str, float] = {}
        self._path, self._logprobs = path, logprobs
        lines = path.read_text().splitlines() if path.exists() else []
        self._kept = dict(map(json.loads, lines))

    async def chat(self, messages, *, key=None, **options) -> Completion:
        name = digest(self.model.name, messages, sorted(options.items()))
        if name not in self._kept:
            began = time.monotonic()
            completion = await self.model.chat(messages, **options)
            reply = msgspec.to_builtins(msgspec.structs.replace(completion, request={}, response={}))
            self._kept[name] = [time.monotonic() - began, reply]
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a") as file:
                file.write(json.dumps([name, self._kept[name]]) + "\n")
        self.spent[name], reply = self._kept[name]
        return msgspec.convert(reply if self._logprobs else {**reply, "top_logprobs": {}}, Completion)

    def questions(self) -> Questions:
        return Questions(self.chat, _NoMemory(), self.model.name)


class _NoMemory:
    """Every question reaches `Replies`, which counts its seconds."""

    async def recall(self, key: str) -> None:
        return None

    async def keep(self, key: str, answer: str) -> None:
        return None
