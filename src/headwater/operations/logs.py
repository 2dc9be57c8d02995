"""The log: one JSON object a line on standard error, without secrets or private addresses."""

import json
import logging
import sys
import threading
import traceback
from datetime import UTC, datetime
from typing import Any

from headwater.access.redaction import REDACTED, safe_to_log
from headwater.errors import HeadwaterError, Invalid
from headwater.settings import Settings

LEVELS = ("debug", "info", "warning", "error")

_QUOTING_NO_VALUE = (HeadwaterError, AttributeError, ImportError, NameError)
_STANDARD = {*logging.makeLogRecord({}).__dict__, "message", "asctime", "color_message"}


class JsonFormatter(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._secrets = [secret for secret in (settings.key, settings.database_url) if secret]

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": self._scrub(record.getMessage()),
        }
        for name, value in record.__dict__.items():
            if name not in _STANDARD:
                line[name] = value if isinstance(value, int | float | None) else self._scrub(str(value))
        if record.exc_info and record.exc_info[1]:
            line["errors"] = self._describe(record.exc_info[1])
        return json.dumps(line)

    def _scrub(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        return safe_to_log(text)

    def _describe(self, first: BaseException) -> list[dict[str, Any]]:
        """The error and its causes. A library's message can quote any value, so few are kept."""
        chain = [first]
        for error in chain:
            behind = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
            members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
            chain.extend(cause for cause in (behind, *members) if cause and cause not in chain)
        return [
            {
                "type": type(error).__name__,
                "message": self._scrub(str(error))
                if isinstance(error, _QUOTING_NO_VALUE)
                else getattr(error, "strerror", None),
                "frames": [
                    f"{frame.f_code.co_filename}:{number} in {frame.f_code.co_name}"
                    for frame, number in traceback.walk_tb(error.__traceback__)
                ],
            }
            for error in chain
        ]


def log_level(settings: Settings) -> int:
    if settings.log_level.lower() not in LEVELS:
        raise Invalid(f"HEADWATER_LOG_LEVEL must be one of {', '.join(LEVELS)}.")
    return logging.getLevelNamesMapping()[settings.log_level.upper()]


def configure_logging(settings: Settings) -> None:
    level = log_level(settings)
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(settings))
    # Libraries quote requests and rows in their debug and info lines.
    logging.basicConfig(handlers=[handler], level=max(logging.WARNING, level), force=True)
    logging.getLogger("headwater").setLevel(level)
    logging.captureWarnings(True)
    sys.excepthook = lambda kind, error, frames: _log_uncaught(error)
    threading.excepthook = lambda failure: _log_uncaught(failure.exc_value)


def _log_uncaught(error: BaseException | None) -> None:
    logging.getLogger(__name__).error("Uncaught error", exc_info=error)
