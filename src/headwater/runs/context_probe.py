"""Measuring how long a prompt a model's server passes on whole."""

import secrets
from collections.abc import Callable

from headwater.inference.errors import ContextOverflow, ModelError
from headwater.inference.model import Model

# A digest or a question needs this many tokens.
SMALL_CONTEXT = 1500
# Common words, which are one token each to any tokenizer.
_FILLER = "the river runs past the old mill and down to the sea where the boats wait for the wind . "


class ContextProbe:
    """Doubles a prompt until the server refuses or cuts it, or the model loses the word at its start."""

    def __init__(self, most: int, progress: Callable[[str], None]) -> None:
        self.usable = 0
        self._limited = True
        self._most, self._progress = most, progress
        # The word stays the same, so that a server can reuse the start of the last prompt.
        self._word = secrets.choice(("walrus", "saffron", "lantern", "juniper", "cobalt", "anvil"))

    async def run(self, model: Model) -> tuple[bool, str]:
        size = min(2048, self._most)
        while not (limit := await self._try(model, size)) and size < self._most:
            size = min(2 * size, self._most)
        self._limited = bool(limit)
        detail = f"{self.usable:,} tokens arrived whole; {limit or 'no more was tried'}."
        if limit and model.context >= size:
            detail += f" Its document says context: {model.context}; lower that, or raise the server's."
        elif self.usable > model.context:
            detail += f" Runs use only {model.context:,}: raise `context` in its document."
        return self.may_hold(SMALL_CONTEXT), detail

    def may_hold(self, tokens: int) -> bool:
        """A probe that was told to stop early rules nothing out."""
        return self.usable >= tokens or not self._limited

    async def _try(self, model: Model, size: int) -> str:
        """What went wrong with a prompt that nearly fills `size` tokens, if anything did."""
        self._progress(f"Trying a context of {size:,} tokens…")
        repeats = size * 7 // 8 // len(_FILLER.split())
        text = f"The password is {self._word}.\n\n{_FILLER * repeats}\n\nWhat is the password?"
        words = len(text.split())
        try:
            reply = await model.chat([{"role": "user", "content": text}], max_tokens=24, thinking=False)
        except ContextOverflow as error:
            return (
                f"the server's limit is {f'about {error.context:,}' if error.context else f'below {words:,}'}"
            )
        except ModelError as error:
            return f"at {words:,}: {error.message.rstrip('.')}"
        if self._word not in reply.content.lower():
            return f"at {words:,} the model no longer knew how the prompt began"
        self.usable = max(reply.prompt_tokens, words)
        return ""
