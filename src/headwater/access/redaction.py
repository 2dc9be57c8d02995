"""Text without credentials or the private parts of addresses, for the log and the audit trail."""

import re

from headwater.access.credentials import CREDENTIAL

REDACTED = "[redacted]"
SECRET_NAME = r"(?:secret|passw(?:or)?d|token|api[-_]?key|authorization|credential|cookie)"

_SECRET = re.compile(
    rf"{CREDENTIAL.pattern}|(?:\{{noop\}}|\b(?:Bearer\s+|(?-i:Basic) +(?=\S{{8}}))|{SECRET_NAME}\s*=\s*)\S+"
    r"|\bsk-[\w-]{16,}|(?<=\S\?)[^\s=?]*=\S*",
    re.I,
)
# Any part of an address but its host can hold a secret.
_ADDRESS = re.compile(r"(://)(?:[^/\s]*@)?([^/?#\s]*)(\S*)")


def safe_to_log(text: str) -> str:
    return _SECRET.sub(REDACTED, _ADDRESS.sub(lambda url: url[1] + url[2] + ("/…" if url[3] else ""), text))
