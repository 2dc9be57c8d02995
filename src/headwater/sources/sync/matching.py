"""Which stored entry each entry of a feed is. `likeness` has the rules; each stored entry is paired once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from headwater import clock
from headwater.catalog.changes import Known, Wording
from headwater.catalog.rows import NewItem, link_of
from headwater.protocols.synced import has_own_link
from headwater.sources.sync.fingerprints import text_mark
from headwater.sources.sync.likeness import EDITED, UNEDITED, Behaviour, Likeness
from headwater.timeline.entry import Entry

# Of the stored entries that share one mark with a listed entry, only the latest are compared with it.
_COMPARED = 8

ReadTexts = Callable[[Entry, Known], tuple[Wording, Wording]]


class _Marks(NamedTuple):
    guid: str
    link: int | None
    title: str
    date: int
    text: str | None

    def lookups(self) -> list[Hashable]:
        single = [(name, value) for name, value in zip(self._fields, self, strict=True) if value]
        return [*single, (self.link, self.title, self.date, self.text)]


def unchanged(listed: Sequence[NewItem], known: Iterable[Known]) -> dict[int, Known]:
    """The stored entry for each position in `listed` that is just as it was."""
    exact = {(one.key, one.stated_at, one.fingerprint): one for one in known}
    return {n: old for n, new in enumerate(listed) if (old := exact.pop(new[1:], None))}


def match(
    project_id: int, listed: Sequence[NewItem], known: Sequence[Known], read_texts: ReadTexts
) -> dict[int, Known]:
    """The stored entry for each position in `listed` that has one. `known` is in the order of arrival."""
    pairs = unchanged(listed, known)
    if len(pairs) in (len(listed), len(known)):
        return pairs
    feed, settled = Behaviour(len(listed) > 1, keeps_stamps=bool(pairs)), len(pairs)
    candidates = _candidates(project_id, listed, known, pairs, feed, read_texts)
    taken = set(pairs.values())

    def open_candidates() -> list[tuple[int, Known, Likeness]]:
        return [(n, old, pair) for n, old, pair in candidates if n not in pairs and old not in taken]

    def pair_by(rule: Callable[[Likeness], bool]) -> list[Likeness]:
        paired = []
        for n, old, pair in open_candidates():
            if n not in pairs and old not in taken and rule(pair):
                pairs[n] = old
                taken.add(old)
                paired.append(pair)
        return paired

    for rule in UNEDITED:
        settled += sum(pair.has_own_name for pair in pair_by(rule))
    changed = len({n for n, _, pair in open_candidates() if pair.has_own_name})
    feed.is_steady = feed.lists_several and changed <= max(settled, 1)
    for rule in EDITED:
        pair_by(rule)
    return pairs


def _candidates(
    project_id: int,
    listed: Sequence[NewItem],
    known: Sequence[Known],
    pairs: dict[int, Known],
    feed: Behaviour,
    read_texts: ReadTexts,
) -> list[tuple[int, Known, Likeness]]:
    """Each unpaired entry with each unpaired stored one that shares a mark with it, the latest first."""
    news = {n: _listed_marks(project_id, one) for n, one in enumerate(listed) if n not in pairs}
    taken, carriers = set(pairs.values()), defaultdict(list)
    olds = {place: _stored_marks(one) for place, one in enumerate(known) if one not in taken}
    for place, old in olds.items():
        for key in old.lookups():
            carriers[key].append(place)

    # Most polls only add entries, and have nothing to compare.
    @cache
    def counts() -> Counter[Hashable]:
        def of(marks: Iterable[_Marks]) -> Counter[Hashable]:
            return Counter(key for one in marks for key in one.lookups())

        return of(map(_stored_marks, taken)) + (of(news.values()) | of(olds.values()))

    def compare(n: int, place: int) -> Likeness:
        new, old = news[n], olds[place]
        pair = Likeness(
            same=set(),
            own=set(),
            differs=set(),
            has_time=bool(new.date % clock.HOUR),
            time_apart=abs(new.date - old.date) if new.date and old.date else 0,
            is_recent=place >= len(known) - len(listed),
            feed=feed,
            read_texts=lambda: read_texts(listed[n].entry, known[place]),
        )
        if old.text is None and old.title == new.title and pair.texts[0] == pair.texts[1]:
            old = old._replace(text=new.text)
        for name, value, stored in zip(_Marks._fields, new, old, strict=True):
            if value and value == stored:
                pair.same.add(name)
                if counts()[name, value] == 1:
                    pair.own.add(name)
            elif (value or stored) if name == "text" else (value and stored):
                pair.differs.add(name)
        return pair

    return [
        (n, known[place], compare(n, place))
        for n, new in news.items()
        for place in sorted({at for key in new.lookups() for at in carriers[key][-_COMPARED:]}, reverse=True)
    ]


def _stored_marks(one: Known) -> _Marks:
    return _Marks(one.key, one.link, one.title, one.stated_at, text_mark(one.fingerprint))


def _listed_marks(project_id: int, one: NewItem) -> _Marks:
    link = link_of(project_id, one.entry) if has_own_link(one.entry) else None
    return _Marks(one.key, link, one.entry.title, one.stated_at, text_mark(one.fingerprint))
