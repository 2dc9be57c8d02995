"""The embedder: all-MiniLM-L6-v2, which reads the first 128 tokens of an English text."""

from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from headwater.inference.embedded.runtime import open_session


class Network:
    def __init__(self, tokenizer_file: Path, model_file: Path) -> None:
        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        tokenizer.padding = None
        self._tokenizer, self._session = tokenizer.compile(), open_session(str(model_file))

    def __call__(self, text: str) -> list[float]:
        # The model is quantised per call, so in a batch a text's vector would depend on the others.
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
        vector: list[float] = self._session.run(None, inputs)[0][0].mean(axis=0).tolist()
        return vector
