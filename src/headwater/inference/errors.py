"""How a model call fails. The message names the cause and the cure, and never holds the key."""

from headwater.errors import Unavailable


class ModelError(Unavailable):
    pass


class ContextOverflow(ModelError):
    """The prompt did not fit, whether the server said so or cut it silently."""

    def __init__(self, message: str, context: int | None = None) -> None:
        super().__init__(message)
        # The tokens that the server has room for, where it let that be known.
        self.context = context


class NoToolSupport(ModelError):
    pass


class Filtered(ModelError):
    """The model or its server's content filter declined this one prompt. Others may well be answered."""
