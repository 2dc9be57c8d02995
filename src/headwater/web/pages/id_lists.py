"""Many subscription ids in one short field or parameter: `3-40.52`."""

import re
from collections.abc import Iterable
from itertools import groupby

_RUN = re.compile(r"(\d{1,18})(?:-(\d{1,18}))?")
# The list is cut here, so that a made-up parameter cannot ask for billions.
_MAX_IDS = 100_000


def pack_ids(ids: Iterable[int]) -> str:
    runs = (list(run) for _, run in groupby(enumerate(sorted(set(ids))), lambda pair: pair[1] - pair[0]))
    return ".".join(f"{run[0][1]}-{run[-1][1]}" if len(run) > 1 else str(run[0][1]) for run in runs)


def unpack_ids(text: str) -> set[int]:
    ids: list[int] = []
    for first, last in _RUN.findall(text):
        ids += range(int(first), int(last or first) + 1)[: _MAX_IDS - len(ids)]
    return set(ids)
