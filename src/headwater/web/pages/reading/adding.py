"""The first visit, and every later way to follow something: an address or a starter feed."""

from msgspec import UNSET, Struct
from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.access.logins import Login
from headwater.app import App
from headwater.config.feed import ALL, RSS, Definition
from headwater.config.slugs import free_slug
from headwater.errors import Invalid, NotFound
from headwater.feeds.paging.request import PageRequest
from headwater.subscriptions.service import Changes
from headwater.timeline.contract import SETTLED
from headwater.timeline.entry import Stream
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import page, redirect
from headwater.web.pages.subscriptions.fields import chosen_folder, folder_choices, typed_login


class Starter(Struct, frozen=True):
    title: str
    about: str
    stream: Stream


STARTERS = (
    Starter("Hacker News", "Stories as they are submitted.", Stream("hackernews", "story")),
    Starter("Earthquakes", "Magnitude 4.5 and above, worldwide.", Stream("usgs", "m4.5")),
    Starter("Photography", "#photography on Mastodon.", Stream("mastodon-social", "hashtag:photography")),
    Starter("Wikipedia edits", "Changes to English articles, live.", Stream("wikipedia-en", "article")),
)


async def add_page(request: Request, app: App, grant: Grant) -> Response:
    sources = await app.sources.of(grant.project_id)
    return await page(
        request,
        app,
        grant,
        "add.html",
        feeds=[
            feed for feed in await app.feeds.list(grant) if feed.slug != ALL or feed.definition.has_inputs
        ],
        folders=folder_choices(await app.config.of(grant.project_id)),
        login=Login(),
        starters=[s for s in STARTERS if s.stream.source in sources and sources[s.stream.source].enabled],
        has_model=bool(await app.models.list()),
    )


async def follow(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    if not (address := form.text("address").strip()):
        raise Invalid("Paste an address first.", field="address")
    slug, _ = chosen_folder(await app.config.of(grant.project_id), form, "feed")
    login = typed_login(form)
    has_login = login != Login()
    found = await app.discovery.find(grant, address, login)
    # A password is never sent back to the browser, so it could not be carried through a choice.
    if len(found) > 1 and not has_login:
        return await page(request, app, grant, "choose.html", found=found, into=slug)
    chosen = found[0]
    if chosen.stream.source != RSS and not chosen.followed:
        await _check_exists(app, grant, chosen.stream)
    changes = Changes(feeds=(slug,), login=login if has_login else UNSET)
    followed = await app.subscriptions.follow(grant, chosen.stream, changes)
    if chosen.followed:
        return redirect(f"/-/subscriptions/{followed.id}", done="already")
    return redirect(f"/{slug}", done="followed")


async def take_starter(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    starter = next((each for each in STARTERS if each.title == form.text("starter")), None)
    if starter is None:
        raise NotFound("There is no such starter feed.")
    feeds = await app.feeds.list(grant)
    definition = Definition(title=starter.title, streams=(starter.stream,))
    feed = next((feed for feed in feeds if feed.definition == definition), None) or await app.feeds.put(
        grant, free_slug(starter.title, {feed.slug for feed in feeds}), definition, create=True
    )
    await app.subscriptions.follow(grant, starter.stream)
    return redirect(f"/{feed.slug}")


async def _check_exists(app: App, grant: Grant, stream: Stream) -> None:
    """Refuses a mistyped handle. A source that is only down says nothing against it."""
    for note in (await app.pager.page(grant, PageRequest(streams=(stream,), page_size=1))).notes:
        if note.kind in (*SETTLED, "REFUSED"):
            raise Invalid(note.message, field="address")
