"""The embedder and the classifier. Their methods raise `ModelMissing` when they cannot work."""

from collections.abc import Sequence

from headwater.inference.embedded.files import CLASSIFIER, EMBEDDER
from headwater.inference.embedded.process import ModelProcess

# Neither model reads further, and the tokenizer need not either.
_MAX_CHARACTERS = 2000


class LocalEmbedder(ModelProcess):
    name = "all-MiniLM-L6-v2"

    def __init__(self) -> None:
        super().__init__("The built-in model for meaning", "minilm", EMBEDDER, idle_seconds=600)

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return await self.answers([_readable(text) for text in texts])


class Classifier(ModelProcess):
    name = "deberta-v3-base-zeroshot-v2.0"

    def __init__(self) -> None:
        super().__init__("The built-in judge", "deberta", CLASSIFIER, idle_seconds=90)

    async def log_odds(self, text: str, claim: str) -> float:
        """That the claim follows from the text, of which it reads about 80 words."""
        (odds,) = await self.answers([(_readable(text), _readable(claim))])
        return float(odds)


def _readable(text: str) -> str:
    # The tokenizer refuses lone surrogates.
    return text[:_MAX_CHARACTERS].encode(errors="replace").decode()
