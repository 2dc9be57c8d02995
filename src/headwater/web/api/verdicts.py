"""Calls for what sift decided, and for correcting it."""

from typing import Annotated

from msgspec import Meta, Struct

from headwater.access.grant import Grant
from headwater.app import App
from headwater.catalog.numbers import number_of
from headwater.runs.sift.verdicts import MAX_LISTED, Verdict, VerdictPage
from headwater.web.api.calls import Calls

call = Calls("Verdicts")


class VerdictQuery(Struct):
    picked: bool | None = None
    limit: Annotated[int, Meta(ge=1, le=MAX_LISTED)] = 50
    cursor: str | None = None


class Correction(Struct, forbid_unknown_fields=True):
    wanted: bool | None = None


@call("GET", "feeds/{slug}/verdicts", "feeds:read")
async def list_verdicts(app: App, grant: Grant, slug: str, query: VerdictQuery) -> VerdictPage:
    """What was picked and dropped, highest score first. To move the line, put the feed's `threshold`."""
    feed = await app.feeds.get(grant, slug)
    return await app.verdicts.list(grant, feed, query.picked, query.limit, query.cursor)


@call("PUT", "feeds/{slug}/verdicts/{id}", "feeds:write")
async def correct_verdict(app: App, grant: Grant, slug: str, id: str, body: Correction) -> Verdict:
    """True is "more like this", false "less like this", and null takes a correction back."""
    return await app.verdicts.correct(grant, await app.feeds.get(grant, slug), number_of(id), body.wanted)
