"""What a model meant, read from text that has fences, tags or chatter around it."""

import json
import re
from typing import Any

_OPENING = re.compile(r"[{\[]")
_MAX_OPENINGS = 20


def read_json(text: str) -> Any:
    """The first JSON object or array in `text`, or None."""
    decoder = json.JSONDecoder()
    for _, opening in zip(range(_MAX_OPENINGS), _OPENING.finditer(text), strict=False):
        try:
            value = decoder.raw_decode(text, opening.start())[0]
            # Half of a surrogate pair could be neither stored nor sent.
            json.dumps(value, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            continue
        return value
    return None


def split_thinking(text: str) -> tuple[str, str]:
    """The reasoning and the answer. A template may have opened the tag, and the cap may have cut it off."""
    thought, closed, answer = text.rpartition("</think>")
    if not closed:
        answer, _, thought = text.partition("<think>")
    return thought.replace("<think>", "").strip(), answer.strip()
