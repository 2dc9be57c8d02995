"""Maildir, in which a mail's file is renamed whenever it is read, flagged or answered."""

import os
import re
from collections.abc import Iterator

# A mail moves from the first to the second, so listing them in this order cannot miss it.
_PLACES = ("new", "cur")
_FLAGS = re.compile(r"[:;!]2,([A-Za-z]*)$")
_NOT_FOR_READING = re.compile(r"\.?(?:INBOX\.)?(?:Trash|Junk|Spam|Drafts|Sent|Deleted)\b", re.I)


def is_maildir(folder: str) -> bool:
    return all(
        os.path.isdir(path := os.path.join(folder, place)) and not os.path.islink(path) for place in _PLACES
    )


def is_subfolder(folder: os.DirEntry[str]) -> bool:
    """Whether a folder inside a Maildir holds further mail to read."""
    return is_maildir(folder.path) and not _NOT_FOR_READING.match(folder.name)


def mails(folder: str) -> Iterator[tuple[str, str, os.stat_result]]:
    """Each mail's lasting name, its path in `folder` and its status. Trash and drafts are left out."""
    for place in _PLACES:
        with os.scandir(os.path.join(folder, place)) as listing:
            for one in listing:
                lasting, flags, *_ = (*_FLAGS.split(one.name), "")
                if one.is_file(follow_symlinks=False) and lasting[:1] != "." and not {"T", "D"} & set(flags):
                    yield lasting, f"{place}/{one.name}", one.stat(follow_symlinks=False)
