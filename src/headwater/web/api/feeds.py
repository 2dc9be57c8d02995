"""Calls for saved feeds, their keys, and moving in and out by OPML."""

import msgspec
from msgspec import Struct
from starlette.requests import Request

from headwater.access.feed_keys import FeedKey
from headwater.access.grant import Grant
from headwater.app import App
from headwater.catalog.numbers import number_of
from headwater.config.feed import Definition, Feed
from headwater.errors import Invalid, NotFound
from headwater.subscriptions.moving import Imported
from headwater.subscriptions.opml import MAX_OPML_BYTES
from headwater.web.api.calls import Calls
from headwater.web.auth import base_url

call = Calls("Feeds")


class FeedStream(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    selector: str = ""
    title: str | None = None


class SavedFeed(Definition, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A definition with what `Feeds.shown` adds, so that what was read can be put back."""

    streams: tuple[FeedStream, ...] = ()  # type: ignore[assignment]
    slug: str | None = None


class FeedList(Struct):
    feeds: list[SavedFeed]


class Deletion(Struct):
    force: bool = False


class KeyRequest(Struct, forbid_unknown_fields=True):
    name: str = "Feed reader"


class NewKey(Struct, rename="camel"):
    key: str
    atom_url: str
    json_url: str


class KeyList(Struct):
    keys: list[FeedKey]


@call("GET", "feeds", "feeds:read")
async def list_feeds(app: App, grant: Grant) -> FeedList:
    """The project's feeds. Without `feeds:write`, an alias stands in for each address."""
    return FeedList([await _shown(app, grant, feed) for feed in await app.feeds.list(grant)])


@call("GET", "feeds/{slug}", "feeds:read")
async def get_feed(app: App, grant: Grant, slug: str) -> SavedFeed:
    """One feed."""
    return await _shown(app, grant, await app.feeds.get(grant, slug))


@call("PUT", "feeds/{slug}", "feeds:write")
async def put_feed(app: App, grant: Grant, slug: str, body: SavedFeed) -> SavedFeed:
    """Creates or replaces a feed, and makes the caller its owner. `slug` and stream titles are ignored."""
    feed = await app.feeds.put(grant, slug, msgspec.convert(msgspec.to_builtins(body), Definition))
    if feed.mode == "sift":
        await app.verdicts.apply_threshold(grant, feed)
    return await _shown(app, grant, feed)


@call("DELETE", "feeds/{slug}", "feeds:write")
async def delete_feed(app: App, grant: Grant, slug: str, query: Deletion) -> None:
    """Deletes a feed, revokes its keys and cancels its runs. Its items stay. Without `force`, it is a 409
    that names the feeds which read this one."""
    await app.feeds.delete(grant, slug, force=query.force)


@call("GET", "feeds/{slug}/keys", "feeds:read")
async def list_keys(app: App, grant: Grant, slug: str) -> KeyList:
    """The feed's keys that the caller made; for an admin, all of them."""
    return KeyList(await app.access.feed_keys.list(grant, (await app.feeds.get(grant, slug)).id))


@call("POST", "feeds/{slug}/keys", "feeds:read", status=201, audited=True)
async def create_key(app: App, grant: Grant, slug: str, body: KeyRequest, request: Request) -> NewKey:
    """Makes a key for a feed reader. It is shown only now, and ends with the token that made it."""
    key = await app.access.feed_keys.create(grant, (await app.feeds.get(grant, slug)).id, body.name)
    address = f"{base_url(request)}/{slug}"
    return NewKey(key, f"{address}.atom?key={key}", f"{address}.json?key={key}")


@call("DELETE", "feeds/{slug}/keys/{id}", "feeds:read", audited=True)
async def revoke_key(app: App, grant: Grant, slug: str, id: str) -> None:
    """Revokes a key."""
    if number_of(id) not in [key.id for key in (await list_keys(app, grant, slug)).keys]:
        raise NotFound("This feed has no such key.", field="id")
    await app.access.feed_keys.revoke(grant, number_of(id))


@call("POST", "opml", "feeds:write", max_body=MAX_OPML_BYTES)
async def import_opml(app: App, grant: Grant, body: bytes, request: Request) -> Imported:
    """Imports subscriptions: a feed for each folder and one of everything. It only adds."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise Invalid("Send the OPML file itself as the body, as `curl --data-binary @FILE` does.")
    return await app.opml.take_in(grant, body)


@call("GET", "opml", "feeds:write")
async def export_opml(app: App, grant: Grant) -> bytes:
    """Exports the subscriptions. An address can hold a secret, hence the scope."""
    return await app.opml.export(grant)


async def _shown(app: App, grant: Grant, feed: Feed) -> SavedFeed:
    return msgspec.convert(await app.feeds.shown(grant, feed), SavedFeed)
