"""The size of a text in tokens, without the model's tokenizer."""

import re

_PIECE = re.compile(r"[^\W\d_]+|\d{1,3}|[^\w\s]{1,4}")
_DIGIT = re.compile(r"\d")


def estimate_tokens(text: str) -> int:
    """A figure to budget with: most tokenizers need fewer. Digits and other scripts cost the most."""
    return (len(text.encode()) + 2 * len(_DIGIT.findall(text))) * 2 // 7 + 1


def fewest_tokens(text: str) -> int:
    """Words, numbers and marks: no tokenizer needs much less than one token for each."""
    return len(_PIECE.findall(text))
