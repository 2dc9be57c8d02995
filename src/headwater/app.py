"""The one place that wires the parts together.

Each part is imported and built when it is first used, so a short command pays only for what it needs.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from headwater.settings import Settings, load_settings
from headwater.store.schema import open_database

if TYPE_CHECKING:
    from headwater.access.service import Access
    from headwater.catalog.enrich.stories import Stories
    from headwater.catalog.enrich.vectors import Vectors
    from headwater.catalog.service import Catalog
    from headwater.config.blocks import Blocks
    from headwater.config.documents import Documents
    from headwater.config.service import Config
    from headwater.feeds.apps.service import Apps
    from headwater.feeds.arrivals import Arrivals
    from headwater.feeds.catch_up.service import CatchUps
    from headwater.feeds.mutes import Muting
    from headwater.feeds.paging.pager import Pager
    from headwater.feeds.paging.scrolls import Scrolls
    from headwater.feeds.paging.short_cursors import ShortCursors
    from headwater.feeds.read_state.preferences import Preferences
    from headwater.feeds.read_state.service import ReadState
    from headwater.feeds.search import Search
    from headwater.feeds.service import Feeds
    from headwater.feeds.views import Views
    from headwater.inference.service import Models
    from headwater.jobs.service import Jobs
    from headwater.net.client import Http
    from headwater.runs.alerts.channels import Channels
    from headwater.runs.alerts.outbox import Outbox
    from headwater.runs.alerts.service import Alerts
    from headwater.runs.context import RunServices
    from headwater.runs.service import Runs
    from headwater.runs.sift.sift import Sift
    from headwater.runs.sift.verdicts import Verdicts
    from headwater.sources.editing import SourceEditor
    from headwater.sources.service import Sources
    from headwater.sources.sync.articles import Articles
    from headwater.sources.sync.service import Sync
    from headwater.subscriptions.discovery import Discovery
    from headwater.subscriptions.moving import Opml
    from headwater.subscriptions.overview import Overview
    from headwater.subscriptions.service import Subscriptions
    from headwater.subscriptions.stars.service import Stars
    from headwater.tools.dispatcher import Dispatcher


class App:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.db = open_database(settings)

    @cached_property
    def http(self) -> Http:
        from headwater.net.client import Http

        return Http(self.settings.contact)

    @cached_property
    def access(self) -> Access:
        from headwater.access.service import Access

        return Access(self.db, self.settings)

    @cached_property
    def documents(self) -> Documents:
        from headwater.config.documents import Documents

        return Documents(self.db, self.settings.home)

    @cached_property
    def blocks(self) -> Blocks:
        from headwater.config.blocks import Blocks

        return Blocks(self.db)

    @cached_property
    def source_editor(self) -> SourceEditor:
        from headwater.sources.editing import SourceEditor

        return SourceEditor(self.settings.home, self.access, self.documents, self.http)

    @cached_property
    def config(self) -> Config:
        from headwater.config.service import Config

        return Config(self.db, self.documents)

    @cached_property
    def catalog(self) -> Catalog:
        from headwater.catalog.service import Catalog

        return Catalog(self.db, self.config)

    @cached_property
    def models(self) -> Models:
        from headwater.inference.service import Models

        return Models(self.settings, self.access, self.documents, self.http)

    @cached_property
    def vectors(self) -> Vectors:
        from headwater.catalog.enrich.vectors import Vectors

        return Vectors(self.db, self.models.embedder)

    @cached_property
    def stories(self) -> Stories:
        from headwater.catalog.enrich.stories import Stories

        return Stories(self.db, self.vectors)

    @cached_property
    def sources(self) -> Sources:
        from headwater.sources.service import Sources

        return Sources(self.settings, self.access, self.documents, self.http, self.catalog)

    @cached_property
    def sync(self) -> Sync:
        from headwater.sources.sync.service import Sync

        return Sync(self.db, self.config, self.sources, self.catalog, self.access.logins)

    @cached_property
    def articles(self) -> Articles:
        from headwater.sources.sync.articles import Articles

        return Articles(self.db, self.sources, self.catalog, self.access.logins)

    @cached_property
    def subscriptions(self) -> Subscriptions:
        from headwater.subscriptions.service import Subscriptions

        return Subscriptions(self.db, self.access, self.config, self.sources, self.sync)

    @cached_property
    def discovery(self) -> Discovery:
        from headwater.subscriptions.discovery import Discovery

        return Discovery(self.config, self.sources)

    @cached_property
    def overview(self) -> Overview:
        from headwater.subscriptions.overview import Overview

        return Overview(self.db, self.config, self.sources, self.sync)

    @cached_property
    def stars(self) -> Stars:
        from headwater.subscriptions.stars.service import Stars

        return Stars(self.db, self.catalog, self.sources)

    @cached_property
    def opml(self) -> Opml:
        from headwater.subscriptions.moving import Opml

        return Opml(self.config, self.subscriptions, self.access.logins)

    @cached_property
    def feeds(self) -> Feeds:
        from headwater.feeds.service import Feeds

        return Feeds(self.db, self.access, self.config, self.subscriptions.registry, self.sync)

    @cached_property
    def views(self) -> Views:
        from headwater.feeds.views import Views

        return Views(self.access.keyring, self.catalog.readers, self.subscriptions.registry)

    @cached_property
    def read_state(self) -> ReadState:
        from headwater.feeds.read_state.service import ReadState

        return ReadState(self.db, self.catalog, self.views)

    @cached_property
    def preferences(self) -> Preferences:
        from headwater.feeds.read_state.preferences import Preferences

        return Preferences(self.db)

    @cached_property
    def scrolls(self) -> Scrolls:
        from headwater.feeds.paging.scrolls import Scrolls

        return Scrolls(self.db, self.views)

    @cached_property
    def apps(self) -> Apps:
        from headwater.feeds.apps.service import Apps

        return Apps(self.db, self.catalog, self.read_state)

    @cached_property
    def search(self) -> Search:
        from headwater.catalog.search.meaning import ByMeaning
        from headwater.feeds.search import Search

        return Search(self.db, self.catalog, ByMeaning(self.db, lambda: self.vectors))

    @cached_property
    def mutes(self) -> Muting:
        from headwater.feeds.mutes import Muting

        return Muting(self.db, self.catalog)

    @cached_property
    def arrivals(self) -> Arrivals:
        from headwater.feeds.arrivals import Arrivals

        return Arrivals(self.db, self.catalog, self.pager)

    @cached_property
    def catch_up(self) -> CatchUps:
        from headwater.feeds.catch_up.service import CatchUps

        return CatchUps(self.settings, self.db, self.catalog, self.views, self.pager)

    @cached_property
    def short_cursors(self) -> ShortCursors:
        from headwater.feeds.paging.short_cursors import ShortCursors

        return ShortCursors(self.db)

    @cached_property
    def pager(self) -> Pager:
        from headwater.feeds.paging.pager import Pager

        return Pager(self.settings, self.views, self.sources, self.sync, self.catalog, self.read_state)

    @cached_property
    def verdicts(self) -> Verdicts:
        from headwater.runs.sift.verdicts import Verdicts

        return Verdicts(self.db, self.catalog)

    @cached_property
    def sift(self) -> Sift:
        from headwater.runs.sift.sift import Sift

        return Sift(self.settings, self.db, self.catalog, self.vectors, self.arrivals, self.models)

    @cached_property
    def tools(self) -> Dispatcher:
        from headwater.tools.dispatcher import Dispatcher
        from headwater.tools.services import Services

        return Dispatcher(
            Services(
                access=self.access,
                sources=self.sources,
                sync=self.sync,
                catalog=self.catalog,
                models=self.models,
                feeds=self.feeds,
                pager=self.pager,
                config=self.config,
                registry=self.subscriptions.registry,
                articles=self.articles,
                search=self.search,
                read_state=self.read_state,
                catch_up=self.catch_up,
                runs=self.runs,
            )
        )

    @cached_property
    def jobs(self) -> Jobs:
        from headwater.jobs.service import Jobs

        return Jobs(self.db, self.settings.home)

    @cached_property
    def runs(self) -> Runs:
        from headwater.runs.service import Runs

        return Runs(self.settings, self.db, self.access, self.feeds, self.catalog.readers, self.jobs)

    @cached_property
    def run_services(self) -> RunServices:
        from headwater.runs.context import RunServices

        return RunServices(self.settings, self.db, self.access.grants, self.feeds, self.catalog.readers)

    @cached_property
    def channels(self) -> Channels:
        from headwater.runs.alerts.channels import Channels

        return Channels(self.access, self.documents, self.feeds, self.http)

    @cached_property
    def outbox(self) -> Outbox:
        from headwater.runs.alerts.outbox import Outbox

        return Outbox(
            self.settings,
            self.db,
            self.access,
            self.feeds,
            self.catalog.readers,
            self.channels,
            self.http,
            self.jobs,
        )

    @cached_property
    def alerts(self) -> Alerts:
        from headwater.runs.alerts.service import Alerts

        return Alerts(self.db, self.config, self.arrivals, self.stories, self.outbox, self.jobs)

    async def close(self) -> None:
        for name in ("pager", "sync", "catalog", "models", "http"):
            if name in self.__dict__:
                await getattr(self, name).close()
        await asyncio.to_thread(self.db.close)


@asynccontextmanager
async def open_app(settings: Settings | None = None) -> AsyncIterator[App]:
    """Creates or migrates the home, and closes everything afterwards."""
    app = App(settings or load_settings())
    try:
        yield app
    finally:
        await app.close()
