"""A subscription as the API, the command line and the tools give it."""

from datetime import datetime

from msgspec import Struct

from headwater import clock
from headwater.access.grant import Grant
from headwater.config.project import Project
from headwater.config.subscription import Subscription


class ShownSubscription(Struct, frozen=True, kw_only=True, rename="camel"):
    id: str
    source: str
    # An alias stands in for an address, unless the caller may see addresses.
    selector: str
    title: str
    # The slugs of the feeds that hold it directly. It is followed if `all` is among them.
    feeds: list[str]
    live: bool
    keep: bool
    paused: bool
    full_text: bool
    has_login: bool
    unfollowed_at: datetime | None


def shown(project: Project, grant: Grant, subscription: Subscription) -> ShownSubscription:
    return ShownSubscription(
        id=str(subscription.id),
        source=subscription.source,
        selector=subscription.selector_for(grant),
        title=subscription.title,
        feeds=[feed.slug for feed in project.holders.get(subscription.id, ())],
        live=subscription.kind == "live",
        keep=subscription.keep,
        paused=subscription.paused,
        full_text=subscription.full_text,
        has_login=subscription.has_login,
        unfollowed_at=clock.from_micros(subscription.unfollowed_at) if subscription.unfollowed_at else None,
    )
