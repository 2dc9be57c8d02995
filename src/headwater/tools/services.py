"""The parts that tools work with."""

from dataclasses import dataclass
from typing import Protocol

from headwater.access.grant import Grant
from headwater.access.service import Access
from headwater.catalog.service import Catalog
from headwater.config.service import Config
from headwater.feeds.catch_up.service import CatchUps
from headwater.feeds.paging.pager import Pager
from headwater.feeds.read_state.service import ReadState
from headwater.feeds.search import Search
from headwater.feeds.service import Feeds
from headwater.inference.service import Models
from headwater.sources.service import Sources
from headwater.sources.sync.articles import Articles
from headwater.sources.sync.service import Sync
from headwater.subscriptions.registry import Registry


class RunState(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def feed(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def outcome(self) -> str | None: ...
    @property
    def coverage(self) -> str: ...
    @property
    def turn_count(self) -> int: ...


class RunControl(Protocol):
    """Runs call tools, so tools know runs only by this."""

    async def start(self, grant: Grant, slug: str) -> RunState: ...
    async def get(self, grant: Grant, id: str, turns: bool = True) -> RunState: ...
    async def cancel(self, grant: Grant, id: str) -> RunState: ...
    async def spend_tokens(self, project_id: int, count: int) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Services:
    access: Access
    config: Config
    registry: Registry
    sources: Sources
    articles: Articles
    search: Search
    read_state: ReadState
    catch_up: CatchUps
    sync: Sync
    catalog: Catalog
    models: Models
    feeds: Feeds
    pager: Pager
    runs: RunControl
