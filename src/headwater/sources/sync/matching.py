"""Which stored entry each entry of a feed is.

No single field says: some feeds repeat one guid, some repeat one link, and some change the guid with the
headline. So entries are paired by ever weaker evidence, and each stored entry is paired at most once. A
guid or link is evidence on its own only if one entry has it in the feed and one in the store. When in
doubt an entry is new, since a repeat can be skipped and an overwritten entry is gone.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import msgspec

from headwater import clock
from headwater.catalog.changes import Known
from headwater.timeline.entry import Entry


class Listed(NamedTuple):
    """An entry as a poll found it."""

    entry: Entry
    # Its guid, and the time that it states (0 for none).
    key: str
    stated_at: int
    fingerprint: str


class _Marks(NamedTuple):
    stated: int
    guid: str
    url: int | None
    title: str


def listed_once(entries: Sequence[Entry]) -> list[Listed]:
    """In the same order, without the entries that a feed lists twice."""
    found: dict[Hashable, Listed] = {}
    for entry in entries:
        content = msgspec.msgpack.encode(entry)
        one = Listed(
            entry, entry.id, clock.to_micros(entry.published_at), f"{len(content):x}.{zlib.crc32(content):x}"
        )
        found.setdefault((one[1:], entry.url), one)
    return list(found.values())


def match(listed: Sequence[Listed], links: Sequence[int | None], known: Sequence[Known]) -> dict[int, Known]:
    """The stored entry for each position in `listed` that has one."""
    if not known:
        return {}
    exact = {(one.key, one.stated_at, one.fingerprint): one for one in known}
    pairs = {n: old for n, new in enumerate(listed) if (old := exact.pop(new[1:], None))}
    if len(pairs) == len(listed):
        return pairs
    news = [
        _Marks(one.stated_at, one.key, link, one.entry.title) for one, link in zip(listed, links, strict=True)
    ]
    olds = {one: _Marks(one.stated_at, one.key, one.link, one.title) for one in known}
    rules = _rules(news, list(olds.values()))
    for old in pairs.values():
        del olds[old]
    for evidence in rules:
        waiting: defaultdict[Hashable, list[Known]] = defaultdict(list)
        for old, marks in olds.items():
            waiting[evidence(marks)].append(old)
        for n, marks in enumerate(news):
            if n not in pairs and (shared := evidence(marks)) and waiting[shared]:
                pairs[n] = waiting[shared].pop()
                del olds[pairs[n]]
    return pairs


def _rules(news: list[_Marks], olds: list[_Marks]) -> list[Callable[[_Marks], Hashable]]:
    """Each gives what two entries must share to be the same one, or something false if it cannot tell."""

    def once(evidence: Callable[[_Marks], Hashable]) -> Callable[[_Marks], Hashable]:
        counts = Counter(map(evidence, news)) | Counter(map(evidence, olds))
        return lambda marks: counts[shared := evidence(marks)] == 1 and shared

    guid, url = once(lambda marks: marks.guid), once(lambda marks: marks.url)
    return [
        # Only the text changed. An entry with nothing but a title to know it by may well be another.
        lambda m: (m.stated or m.guid or m.url) and m,
        # A trusted guid, and one more field.
        lambda m: guid(m) and url(m) and (m.guid, m.url),
        lambda m: guid(m) and (m.guid, m.title),
        lambda m: guid(m) and (m.guid, m.stated),
        lambda m: guid(m) and len(news) > 1 and m.guid,
        # The guid changed, or says nothing.
        lambda m: m.stated and (m.stated, m.url, m.title),
        lambda m: url(m) and (m.stated, m.url, m.title),
        lambda m: url(m) and m.stated and (m.stated, m.url),
        once(lambda m: m.stated and (m.stated, m.title)),
        once(lambda m: m.stated and m.url and not guid(m) and (m.stated, m.url)),
        lambda m: url(m) and not guid(m) and (m.url, m.title),
        lambda m: url(m) and not guid(m) and len(news) > 1 and m.url,
        once(lambda m: not (m.stated or m.guid or m.url) and m.title),
    ]
