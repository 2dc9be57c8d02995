"""One subscription's settings, and how it is doing."""

from typing import Any

from msgspec import UNSET, UnsetType
from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.access.logins import Login
from headwater.app import App
from headwater.config.feed import ALL
from headwater.config.project import Project
from headwater.config.subscription import Subscription
from headwater.errors import Invalid, Unavailable
from headwater.subscriptions.service import Changes
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import page, redirect
from headwater.web.pages.subscriptions.fields import folder_choices, typed_login

_SWITCHES = ("paused", "keep", "full_text")


async def show(request: Request, app: App, grant: Grant) -> Response:
    subscription, project = await _named(request, app, grant), await app.config.of(grant.project_id)
    (status,) = await app.overview.of(grant, [subscription])
    may_write = grant.allows("feeds:write")
    prompted = [(feed.slug, feed.title) for feed in status.feeds if feed.mode]
    return await page(
        request,
        app,
        grant,
        "subscription.html",
        one=subscription,
        status=status,
        choices=[(ALL, project.all.title), *folder_choices(project), *prompted],
        held=[feed.slug for feed in status.feeds],
        switched_on=[name for name in _SWITCHES if getattr(subscription, name)],
        login=await app.access.logins.get(subscription.id) if may_write else Login(),
        source_title=project.source_title(subscription.source),
    )


async def save(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    """Only what differs from the form as it was opened is changed, so a stale form undoes nothing."""
    subscription = await _named(request, app, grant)
    on, was_on = set(form.all("on")), set(form.text("wasOn").split())
    changes: dict[str, Any] = {name: name in on for name in _SWITCHES if name in on ^ was_on}
    if form.has("ownTitle"):
        changes["title"] = ""
    elif form.text("title") != form.text("wasTitle"):
        changes["title"] = form.text("title")
    feeds = _feeds(await app.config.of(grant.project_id), subscription, form)
    await app.subscriptions.update(grant, subscription.id, Changes(feeds=feeds, **changes))
    return redirect(_address(subscription), done="saved")


async def save_login(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    subscription = await _named(request, app, grant)
    stored = await app.access.logins.get(subscription.id)
    login = None if form.has("forget") else typed_login(form, stored)
    await app.subscriptions.update(grant, subscription.id, Changes(login=login))
    if grant.allows("runs:write") and not subscription.paused:
        # A poll follows, so that the page can say whether the site accepts the login.
        await app.sync.refresh(grant, [subscription.id])
    return redirect(_address(subscription), done="saved" if login else "removed")


async def check(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    subscription = await _named(request, app, grant)
    for _, message in (await app.sync.refresh(grant, [subscription.id])).values():
        raise Unavailable(message)
    return redirect(_address(subscription), done="refreshed")


async def unfollow(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    subscription = await _named(request, app, grant)
    await app.subscriptions.unfollow(grant, [subscription.id])
    return redirect(f"/-/streams/{subscription.id}")


async def restore(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    restored = await app.subscriptions.restore(grant, request.path_params["id"])
    return redirect(f"/-/streams/{restored.id}")


async def _named(request: Request, app: App, grant: Grant) -> Subscription:
    return await app.subscriptions.get(grant, request.path_params["id"])


def _address(subscription: Subscription) -> str:
    return f"/-/subscriptions/{subscription.id}"


def _feeds(project: Project, subscription: Subscription, form: Typed) -> tuple[str, ...] | UnsetType:
    ticked, was_ticked = set(form.all("feeds")), set(form.text("wasIn").split())
    if ticked == was_ticked:
        return UNSET
    if (ticked - was_ticked) - project.feeds.keys():
        raise Invalid("One of these feeds was deleted after this page was opened, so nothing was saved.")
    held = {feed.slug for feed in project.holders.get(subscription.id, ())}
    if not (feeds := (held - (was_ticked - ticked)) | (ticked - was_ticked)):
        raise Invalid("Leave it in at least one feed, or press Unfollow.")
    return tuple(sorted(feeds))
