"""The small embedding model that runs in this process when no server has the `embedding` role."""

import asyncio
import hashlib
import importlib.util
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from yarl import URL

from headwater.errors import Unavailable
from headwater.net.client import Http, NetError

_HUB = "https://huggingface.co"
_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# By SHA-256, so that every installation scores alike, whichever mirror it asks.
FILES = {
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
}


class Embedder(Protocol):
    name: str

    async def embed(self, texts: Sequence[str]) -> list[list[float]]: ...


class LocalEmbedder:
    name = "all-MiniLM-L6-v2"

    def __init__(self, folder: Path, http: Http) -> None:
        self._folder = folder
        self._http = http
        self._loaded: tuple[Any, Any] | None = None

    def is_ready(self) -> bool:
        installed = all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers")))
        return installed and all((self._folder / name).is_file() for name in FILES)

    async def download(self) -> None:
        """Fetches what is missing. A hub that the operator names in HF_ENDPOINT may be a private host."""
        mirror = os.environ.get("HF_ENDPOINT", "").strip().rstrip("/")
        for name, digest in FILES.items():
            target = self._folder / name
            if target.is_file():
                continue
            try:
                reply = await self._http.request(
                    "GET",
                    f"{mirror or _HUB}/{_REPOSITORY}/resolve/main/{name}",
                    private_hosts=[URL(mirror).host or ""] if mirror else (),
                    timeout=600,
                    max_bytes=64 * 2**20,
                )
            except NetError as error:
                if error.cause != "private" or mirror:
                    raise
                raise Unavailable(
                    f"This network serves {_HUB} from a private address. To allow it, set HF_ENDPOINT={_HUB}."
                ) from None
            if hashlib.sha256(reply.body).hexdigest() != digest:
                raise Unavailable(f"The hub answered {reply.status}, but not with the expected {name}.")
            await asyncio.to_thread(_write_whole, target, reply.body)

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return await asyncio.to_thread(lambda: [self._embed(text) for text in texts])

    def _embed(self, text: str) -> list[float]:
        # One at a time: the model is quantised per call, so in a batch a text's vector depends on the others.
        import numpy

        tokenizer, session = self._loaded = self._loaded or self._load()
        ids = numpy.array([tokenizer.encode(text).ids], dtype=numpy.int64)
        inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": ids * 0}
        vector: list[float] = session.run(None, inputs)[0][0].mean(axis=0).tolist()
        return vector

    def _load(self) -> tuple[Any, Any]:
        import onnxruntime
        from tokenizers import Tokenizer

        tokenizer_file, model_file = (str(self._folder / name) for name in FILES)
        tokenizer = Tokenizer.from_file(tokenizer_file)
        # Its file also cuts each text to the 128 tokens that the model was trained on.
        tokenizer.padding = None
        options = onnxruntime.SessionOptions()
        # The other cores are for readers and the model server.
        options.intra_op_num_threads = 1
        return tokenizer.compile(), onnxruntime.InferenceSession(
            model_file, options, ["CPUExecutionProvider"]
        )


def _write_whole(target: Path, content: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_suffix(f".{os.getpid()}.part")
    with partial.open("wb") as file:
        file.write(content)
        os.fsync(file.fileno())
    partial.replace(target)
