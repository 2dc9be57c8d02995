"""The size of a text in tokens, without the model's tokenizer."""

import re

_PIECE = re.compile(r"[^\W\d_]+|\d{1,3}|[^\w\s]{1,4}")


def fewest_tokens(text: str) -> int:
    """Words, numbers and marks: no tokenizer needs much less than one token for each."""
    return len(_PIECE.findall(text))
