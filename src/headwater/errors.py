"""Errors whose message is meant for the caller. Each interface renders them in one place."""


class HeadwaterError(Exception):
    status = 500

    def __init__(self, message: str, *, field: str | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.field = field
        self.retry_after = retry_after


class Invalid(HeadwaterError):
    status = 400

    @classmethod
    def at(cls, field: str, why: str) -> "Invalid":
        """Its message begins with the field's name, for a caller who sees nothing but the message."""
        return cls(f"{field}: {why}", field=field)


class Unauthenticated(HeadwaterError):
    status = 401


class Forbidden(HeadwaterError):
    status = 403


class NotFound(HeadwaterError):
    status = 404


class Conflict(HeadwaterError):
    status = 409


class TooLarge(HeadwaterError):
    status = 413


class TooMany(HeadwaterError):
    status = 429


class Unavailable(HeadwaterError):
    """Something we depend on did not answer: the database, a source, a model server."""

    status = 503
