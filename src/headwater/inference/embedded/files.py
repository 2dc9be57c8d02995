"""The files of the embedded models, pinned by SHA-256 so that every mirror must give the same ones."""

import hashlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from headwater.errors import Unavailable


class File(NamedTuple):
    name: str
    size: int
    sha256: str


class Pinned(NamedTuple):
    repository: str
    revision: str
    files: tuple[File, ...]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


EMBEDDER = Pinned(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    (
        File("tokenizer.json", 711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
        File(
            "onnx/model_quantized.onnx",
            22972370,
            "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
        ),
    ),
)
CLASSIFIER = Pinned(
    "MoritzLaurer/deberta-v3-base-zeroshot-v2.0",
    "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8",
    (
        File("tokenizer.json", 8_656_646, "05402ffae6dd382a8491b1d29bfc139bec5d332662e86a026f433ce54c25c202"),
        File(
            "model.safetensors",
            368_871_908,
            "6e8f2af78c828dcbd5243aac40fb87430376f0b8a9c288f4993df3ea3558d557",
        ),
    ),
)


def fetch(pinned: Pinned, on_bytes: Callable[[int], None]) -> list[Path]:
    """The files in the hub's cache, downloaded if need be. `on_bytes` hears how much has come so far."""
    from huggingface_hub import try_to_load_from_cache

    paths: list[Path] = []
    for file in pinned.files:
        cached = try_to_load_from_cache(pinned.repository, file.name, revision=pinned.revision)
        is_there = isinstance(cached, str) and _check(Path(cached), file)
        paths.append(Path(str(cached)) if is_there else _download(pinned, file, on_bytes))
    return paths


def _download(pinned: Pinned, file: File, on_bytes: Callable[[int], None]) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    before = sum(other.size for other in pinned.files[: pinned.files.index(file)])

    class Progress(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": False, "file": io.StringIO()})

        def display(self, *_: Any, **__: Any) -> None:
            on_bytes(before + int(self.n))

    try:
        name = hf_hub_download(
            pinned.repository,
            file.name,
            revision=pinned.revision,
            token=False,
            tqdm_class=Progress,
        )
    except Exception as error:
        # The client raises errors of its own, of its HTTP library and of the disk, with no common base.
        cause = error.strerror if isinstance(error, OSError) else None
        raise Unavailable(f"could not be downloaded ({cause or 'Hugging Face is out of reach'})") from None
    if not _check(Path(name), file):
        raise Unavailable(f"could not be downloaded (the {file.name} that came is not the expected one)")
    return Path(name)


def _check(path: Path, file: File) -> bool:
    """A wrong file is deleted, since the hub's client would never fetch it again."""
    with path.open("rb") as opened:
        if hashlib.file_digest(opened, "sha256").hexdigest() == file.sha256:
            return True
    path.resolve().unlink()
    path.unlink(missing_ok=True)
    return False
