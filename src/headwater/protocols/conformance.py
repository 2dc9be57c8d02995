"""The checks that every live protocol must pass, for any test runner.

    await conformance.check(protocol, "harbour", expected_ids, delete=service.delete)

Point the protocol at a stream of a few dozen entries that stays as it is meanwhile. The checks are only
as hard as that stream: give it entries that share a time, and rows that cannot be shown.
"""

from collections.abc import Callable, Sequence
from inspect import isawaitable
from itertools import pairwise

from headwater.markup import web_url
from headwater.protocols.base import LiveProtocol
from headwater.timeline.contract import Capabilities, Direction, Fetch, Pushdown
from headwater.timeline.entry import Entry

# Twenty live streams share one page cursor of 6 KB.
MAX_CURSOR_LENGTH = 256

_LIMITS = (1, 2, 7)
_MAX_EMPTY_CHUNKS = 100
_NO_PUSHDOWN = Pushdown()


class Violation(AssertionError):
    """A protocol broke the contract."""


async def check(
    protocol: LiveProtocol,
    selector: str,
    expected: Sequence[str],
    *,
    delete: Callable[[str], object] | None = None,
    max_cursor_length: int = MAX_CURSOR_LENGTH,
) -> None:
    """Raises `Violation` at the first breach.

    `expected` holds the id of each entry that can be shown, newest first; ties may be in any order.
    `delete`, sync or async, removes an entry at the service. It is called for most entries, last of all.
    """
    _require(len(expected) >= 3, "The stream needs at least three entries to show anything.")
    _require(not protocol.check_selector(selector), f"check_selector refuses {selector!r}.")
    stream = _Stream(protocol, selector, await protocol.capabilities(), max_cursor_length)
    if stream.capabilities.selector_mode == "ENUMERABLE":
        offered = [each.value for each in await protocol.selectors()]
        _require(selector in offered, f"The selectors {offered} lack {selector!r}.")

    entries = await stream.read()
    _same("Reading the whole stream", sorted(_ids(entries)), sorted(expected))
    for newer, older in pairwise(entries):
        _require(newer.published_at >= older.published_at, f"{older.id} is newer than {newer.id} before it.")
    for limit in _LIMITS:
        _same(f"Reading {limit} at a time", _stamped(await stream.read(limit=limit)), _stamped(entries))
    for number in range(len(entries)):
        await stream.check_resuming(entries[number], entries[:number], entries[number + 1 :], "")
    await _check_since(stream, entries)
    await _check_loading(protocol, entries)
    if delete:
        # Every third entry is not deleted, so that both directions meet living and deleted neighbours.
        living = list(entries)
        for entry in (entry for number, entry in enumerate(entries) if number % 3 != 2):
            if isawaitable(deleting := delete(entry.id)):
                await deleting
            number = living.index(entry)
            del living[number]
            await stream.check_resuming(entry, living[:number], living[number:], "the deleted ")


class _Stream:
    def __init__(
        self, protocol: LiveProtocol, selector: str, capabilities: Capabilities, longest: int
    ) -> None:
        self._protocol, self._selector, self._longest = protocol, selector, longest
        self.capabilities = capabilities

    async def read(
        self,
        cursor: str | None = None,
        direction: Direction = "OLDER",
        limit: int | None = None,
        pushdown: Pushdown = _NO_PUSHDOWN,
    ) -> list[Entry]:
        """To the end of the stream."""
        limit = min(limit or self.capabilities.max_page_size, self.capabilities.max_page_size)
        entries: dict[str, Entry] = {}
        used, empty = {cursor}, 0
        while True:
            chunk = await self._protocol.fetch(
                Fetch(
                    selector=self._selector,
                    cursor=cursor,
                    direction=direction,
                    limit=limit,
                    pushdown=pushdown,
                )
            )
            _require(len(chunk.entries) <= limit, f"A chunk has {len(chunk.entries)} entries, not {limit}.")
            for entry in chunk.entries:
                self._check_entry(entry)
                _require(entry.id not in entries, f"{entry.id} is repeated, reading {limit} at a time.")
                entries[entry.id] = entry
            if not chunk.has_more:
                return list(entries.values())
            cursor, empty = chunk.next_cursor, 0 if chunk.entries else empty + 1
            _require(cursor and cursor not in used, "A chunk says has_more, but next_cursor does not move.")
            _require(empty <= _MAX_EMPTY_CHUNKS, "The stream never says that it has ended.")
            used.add(cursor)

    async def check_resuming(self, entry: Entry, above: list[Entry], below: list[Entry], state: str) -> None:
        # Where a service has no order by time, the times depend on the neighbours, which are deleted here.
        shown = _ids if state else _stamped
        _same(f"OLDER after {state}{entry.id}", shown(await self.read(entry.cursor)), shown(below))
        if self.capabilities.supports_newer_direction:
            newer = await self.read(entry.cursor, "NEWER", _LIMITS[-1])
            _same(f"NEWER after {state}{entry.id}", _ids(newer), _ids(above[::-1]))
            if newer and not state:
                back = await self.read(newer[0].cursor)
                _same(f"OLDER after {newer[0].id}, as NEWER gave it", _ids(back), _ids([entry, *below]))

    def _check_entry(self, entry: Entry) -> None:
        _require(entry.id and entry.title.strip(), f"{entry.id!r} needs an id and a title.")
        _require(web_url(entry.url), f"{entry.id} needs an http or https URL.")
        _require(entry.published_at.tzinfo, f"{entry.id} has a time without a zone.")
        _require(entry.cursor, f"{entry.id} has no cursor.")
        _require(len(entry.cursor or "") <= self._longest, f"{entry.id} has a cursor that is too long.")


async def _check_since(stream: _Stream, entries: list[Entry]) -> None:
    if not stream.capabilities.pushdown_since:
        return
    since = entries[len(entries) // 2].published_at
    found = await stream.read(limit=_LIMITS[-1], pushdown=Pushdown(since=since))
    # The timeline checks `since` again, so older entries do no harm.
    recent, expected = ([e for e in listed if e.published_at >= since] for listed in (found, entries))
    _same(f"Reading since {since}", _ids(recent), _ids(expected))


async def _check_loading(protocol: LiveProtocol, entries: list[Entry]) -> None:
    if type(protocol).load is LiveProtocol.load:
        return
    for entry in (entries[0], entries[-1]):
        loaded = await protocol.load(entry.id, None)
        _require(loaded and (loaded.id, loaded.url) == (entry.id, entry.url), f"load lost {entry.id}.")
    _require(await protocol.load("no/such ?entry", None) is None, "load found an id that does not exist.")


def _ids(entries: list[Entry]) -> list[str]:
    return [entry.id for entry in entries]


def _stamped(entries: list[Entry]) -> list[str]:
    return [f"{entry.id} at {entry.published_at}" for entry in entries]


def _same(what: str, found: list[str], expected: list[str]) -> None:
    lost = [each for each in expected if each not in found]
    extra = [each for each in found if each not in expected]
    faults = ([f"lost {lost[:3]}"] if lost else []) + ([f"added {extra[:3]}"] if extra else [])
    _require(found == expected, f"{what} {' and '.join(faults) or 'changed the order'}.")


def _require(condition: object, breach: str) -> None:
    if not condition:
        raise Violation(breach)
