"""The size of a text in tokens, without the model's tokenizer."""

import re

_PIECE = re.compile(r"[^\W\d_]+|\d{1,3}|[^\w\s]{1,4}")


def estimate_tokens(text: str) -> int:
    """A figure to budget with: most tokenizers need fewer. Digits and other scripts cost the most."""
    data = text.encode(errors="replace")
    digits = len(data) - len(data.translate(None, b"0123456789"))
    return (len(data) + 2 * digits) * 2 // 7 + 1


def fewest_tokens(text: str) -> int:
    """Words, numbers and marks: no tokenizer needs much less than one token for each."""
    return len(_PIECE.findall(text))
