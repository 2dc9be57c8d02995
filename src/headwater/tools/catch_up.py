"""The tool that tells what a person has left to read."""

from typing import Annotated

from msgspec import Meta, Struct

from headwater.feeds.catch_up.service import CatchUpRequest, Section, stories_in
from headwater.timeline.entry import Entry
from headwater.tools.results import Offset, entry_fields, fitting, listing, present, short
from headwater.tools.tool import Fields, Invocation, Tool

_ROOM = 5000
# How many stories a section lists in the overview.
_LISTED = {"picks": 4, "stories": 8, "seldom": 10}


class CatchUpOf(Struct, frozen=True):
    feed: Annotated[str, Meta(description="A feed's slug.")] = "all"
    section: Annotated[str | None, Meta(description="A section's key, to list its entries.")] = None
    start: Annotated[str | None, Meta(description="With section: the last result's next.")] = None
    offset: Offset = 0


async def catch_up(call: Invocation, given: CatchUpOf) -> Fields:
    request = CatchUpRequest(feed=given.feed.lstrip("/"), section=given.section, start=given.start)
    found, room = await call.services.catch_up.of(call.viewer, request), call.room(_ROOM)
    sections = [*found.sections, *found.live, *filter(None, [found.muted])]
    if given.section:
        opened = next((one for one in sections if one.key == given.section), None)
        rows = list(map(_story, stories_in(opened.items))) if opened else []
        result = listing({"count": opened.count if opened else 0}, "entries", rows, room, given.offset)
        return result if "nextOffset" in result else result | present({"next": opened and opened.next})
    down = [{"title": short(note.stream_title, 80), "reason": short(note.message)} for note in found.notes]
    named = fitting(down, room // 8)
    head = present({"unavailable": down[:named], "unavailableLeftOut": len(down[named:]) or None})
    # A later part would give a later cursor, which marks what the first part did not count.
    if not given.offset:
        head["cursor"] = found.cursor
    return listing({"total": found.total, **head}, "sections", list(map(_line, sections)), room, given.offset)


def _line(section: Section) -> Fields:
    stories = stories_in(section.items)[: _LISTED.get(section.kind, 0)]
    named = {"key": section.key, "kind": section.kind, "title": short(section.title, 80)}
    return present({**named, "count": section.count, "entries": list(map(_story, stories))})


def _story(entries: list[Entry]) -> Fields:
    lead = entries[0]
    more = {"andMore": len(entries) - 1 or None, "reason": lead.pick and short(lead.pick.reason)}
    return entry_fields(lead) | present(more)


CATCH_UP = Tool(
    "catch_up",
    "feeds:read",
    "What the person has not read in a feed: picks, top stories, rare posts, then a count for each "
    "subscription. Live and muted sections are not part of the total. It marks nothing read.",
    CatchUpOf,
    catch_up,
    outbound=True,
    personal=True,
)
