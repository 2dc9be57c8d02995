"""A subscription, as the configuration holds it."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from headwater.access.grant import Grant
from headwater.config.addresses import reveals
from headwater.config.feed import MAX_TITLE_LENGTH
from headwater.markup import storable
from headwater.timeline.entry import Stream

SubscriptionKind = Literal["synced", "live", "catalog"]


class Subscription(Struct, frozen=True, kw_only=True):
    id: int
    source: str
    selector: str
    kind: SubscriptionKind
    # The prompt feed, for a stream `catalog:feed:<slug>`.
    picks_of: int | None = None
    # It stands for a secret selector, and is accepted wherever one is.
    alias: str = ""
    # The user's, or its own, or its host. It never holds the address.
    title: str
    # Where it is polled: the selector, or where that has moved to.
    address: str = ""
    site_url: str | None = None
    icon_url: str | None = None
    keep: bool = False
    paused: bool = False
    full_text: bool = False
    has_login: bool = False
    created_at: int = 0
    unfollowed_at: int | None = None
    erased: bool = False

    @property
    def stream(self) -> Stream:
        return Stream(self.source, self.selector)

    @property
    def stored(self) -> bool:
        """Whether its entries are read from the catalog."""
        return self.kind == "synced" or self.keep

    @property
    def has_address(self) -> bool:
        return self.kind == "synced" and bool(self.selector)

    def selector_for(self, grant: Grant) -> str:
        """The only form of the selector that may go into an output."""
        return self.alias if self.has_address and not sees_addresses(grant) else self.selector


def sees_addresses(grant: Grant) -> bool:
    return grant.allows("feeds:write") and grant.run_id is None


def without_addresses(grant: Grant) -> Grant:
    """For reading what may be passed on, such as to a model or in a published feed."""
    return replace(grant, scopes=grant.scopes - {"feeds:write"})


def safe_title(title: str | None, *addresses: str) -> str | None:
    """None for a title that would give an address away."""
    title = " ".join(storable(title or "").split())
    return None if not title or any(reveals(title, one) for one in addresses) else title[:MAX_TITLE_LENGTH]
