"""What things may be called."""

import re

from headwater.errors import Invalid

MAX_LABEL_LENGTH = 100

# Such a name is safe as a file name, in a URL and on a terminal.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}")


def checked_name(name: str, what: str, field: str = "name") -> str:
    name = name.strip()
    if not _NAME.fullmatch(name):
        raise Invalid(
            f"{name[:80]!r} cannot name a {what}. Use up to 64 letters (a-z), digits and . _ - @ +, "
            "starting with a letter or digit.",
            field=field,
        )
    return name


def checked_label(label: str, what: str) -> str:
    """Free text that helps a person tell their credentials apart."""
    label = " ".join(label.split())
    if not (0 < len(label) <= MAX_LABEL_LENGTH and label.isprintable()):
        raise Invalid(f"A {what} needs a name of 1 to {MAX_LABEL_LENGTH} printable characters.", field="name")
    return label


def is_row_id(number: int) -> bool:
    return 0 < number < 2**63
