"""A correction holds for the topic that it was made for, and is set aside while the feed has another."""

from msgspec.structs import replace
from sqlalchemy import Connection, select, update

from headwater.catalog import numbers
from headwater.config.feed import Feed
from headwater.runs.sift import records
from headwater.runs.sift.records import Correction, LastRun
from headwater.runs.sift.words import keywords
from headwater.store.tables.verdicts import verdicts


def corrections_under(state: LastRun, sentence: str) -> list[Correction] | None:
    """Those that would count under the sentence, or None if it keeps the topic and the present ones."""
    if _share_topic(state.answered or state.sentence, sentence):
        return None
    return [
        one for earlier, some in state.set_aside.items() if _share_topic(earlier, sentence) for one in some
    ]


def switch_corrections(connection: Connection, feed: Feed) -> int:
    """Makes the corrections those of the feed's present topic. Returns how many it has set aside."""
    numbers.lock_catalog(connection)
    state, sentence = records.read_state(connection, feed.id), feed.definition.prompt or ""
    c, aside, given = verdicts.c, state.set_aside, list[Correction]()
    if (returning := corrections_under(state, sentence)) is not None:
        mine = (c.feed_id == feed.id, c.wanted.is_not(None))
        given = [
            Correction(*row)
            for row in connection.execute(select(c.id, c.wanted, c.corrected_at).where(*mine))
        ]
        connection.execute(update(verdicts).where(*mine).values(wanted=None, corrected_at=None))
        for id, wanted, at in returning:
            connection.execute(update(verdicts).where(c.id == id).values(wanted=wanted, corrected_at=at))
        aside = {earlier: some for earlier, some in aside.items() if not _share_topic(earlier, sentence)}
        if given:
            earlier = state.answered or state.sentence
            aside[earlier] = [*aside.get(earlier, ()), *given]
    records.write_state(connection, feed, replace(state, answered=sentence, set_aside=aside))
    return len(given)


def _share_topic(one: str, other: str) -> bool:
    first, second = keywords(one).keys(), keywords(other).keys()
    return not (first and second and first.isdisjoint(second))
