"""Calls for subscriptions."""

from datetime import datetime

from msgspec import Struct

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.feed import RSS
from headwater.config.subscription import Subscription
from headwater.errors import Invalid
from headwater.subscriptions.service import Changes
from headwater.subscriptions.shown import ShownSubscription, shown
from headwater.timeline.entry import Stream
from headwater.web.api.calls import Calls

call = Calls("Subscriptions")


class SubscriptionQuery(Struct, forbid_unknown_fields=True):
    unfollowed: bool = False


class SubscriptionList(Struct):
    subscriptions: list[ShownSubscription]


class NewSubscription(Changes, frozen=True, kw_only=True):
    source: str = RSS
    selector: str = ""


class SubscriptionEdit(Changes, frozen=True, kw_only=True):
    """A subscription can be sent back as it came. These fields change nothing."""

    id: str | None = None
    source: str | None = None
    selector: str | None = None
    live: bool | None = None
    has_login: bool | None = None
    unfollowed_at: datetime | None = None


@call("GET", "subscriptions", "feeds:read")
async def list_subscriptions(app: App, grant: Grant, query: SubscriptionQuery) -> SubscriptionList:
    """Those that a feed holds or, with `unfollowed`, those that can still be restored."""
    listed = await (app.subscriptions.unfollowed if query.unfollowed else app.subscriptions.in_use)(grant)
    project = await app.config.of(grant.project_id)
    return SubscriptionList([shown(project, grant, one) for one in listed])


@call("POST", "subscriptions", "feeds:write", status=201)
async def follow(app: App, grant: Grant, body: NewSubscription) -> ShownSubscription:
    """Follows a stream: it joins `all`, and `feeds`. Following it again gives the same subscription."""
    return await _shown(
        app, grant, await app.subscriptions.follow(grant, Stream(body.source, body.selector), body)
    )


@call("GET", "subscriptions/{id}", "feeds:read")
async def get_subscription(app: App, grant: Grant, id: str) -> ShownSubscription:
    """One subscription."""
    return await _shown(app, grant, await app.subscriptions.get(grant, id))


@call("PATCH", "subscriptions/{id}", "feeds:write")
async def change_subscription(app: App, grant: Grant, id: str, body: SubscriptionEdit) -> ShownSubscription:
    """Changes what is given. `feeds` replaces the feeds that hold it, so name `all` too to stay there."""
    saved = (await app.config.of(grant.project_id)).subscription(id)
    for field in ("source", "selector"):
        if getattr(body, field) not in (None, getattr(saved, field)):
            raise Invalid.at(field, "it cannot be changed. Follow the other stream.")
    return await _shown(app, grant, await app.subscriptions.update(grant, id, body))


@call("DELETE", "subscriptions/{id}", "feeds:write")
async def unfollow(app: App, grant: Grant, id: str) -> None:
    """Takes it out of every feed and stops polling it. After 30 days, what nobody kept is erased."""
    await app.subscriptions.unfollow(grant, [id])


@call("POST", "subscriptions/{id}/restore", "feeds:write")
async def restore(app: App, grant: Grant, id: str) -> ShownSubscription:
    """Undoes unfollowing, with its items and everyone's read state."""
    return await _shown(app, grant, await app.subscriptions.restore(grant, id))


async def _shown(app: App, grant: Grant, subscription: Subscription) -> ShownSubscription:
    return shown(await app.config.of(grant.project_id), grant, subscription)
