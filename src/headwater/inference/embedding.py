"""Texts as vectors, from the model with the role `embedding` or from Headwater's own."""

from collections.abc import Sequence
from typing import Protocol


class Embedder(Protocol):
    name: str

    async def embed(self, texts: Sequence[str]) -> list[list[float]]: ...
