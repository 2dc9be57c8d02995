"""The list of subscriptions, and what is done to several of them at once."""

from collections.abc import Callable, Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import Invalid
from headwater.subscriptions.overview import GROUPS, NOISY_A_WEEK, SILENT_DAYS, Status
from headwater.web.pages.forms import Typed
from headwater.web.pages.id_lists import pack_ids, unpack_ids
from headwater.web.pages.render import page, redirect
from headwater.web.pages.subscriptions.fields import chosen_folder, folder_choices
from headwater.web.pages.words import natural

PAGE_SIZE = 50
_HERE = "/-/subscriptions"
_WORST_FIRST: Mapping[str, Callable[[Status], Any]] = {
    "silent": lambda status: status.latest or 0,
    "noisy": lambda status: -status.this_week,
    "unfollowed": lambda status: -(status.subscription.unfollowed_at or 0),
}


async def show(request: Request, app: App, grant: Grant) -> Response:
    query, project = Typed(request.query_params), await app.config.of(grant.project_id)
    groups = await _groups(app, grant, query)
    shown = query.text("show") if query.text("show") in groups else ""
    statuses = groups[shown]
    pages = max(-(-len(statuses) // PAGE_SIZE), 1)
    number = min(max(query.number("page", int) or 1, 1), pages)
    changed = unpack_ids(query.text("ids")) & project.subscriptions.keys()
    if query.text("did") == "unfollow":
        changed -= project.holders.keys()
    return await page(
        request,
        app,
        grant,
        "subscriptions.html",
        view=_view(query) | {"show": shown},
        counts={name: len(members) for name, members in groups.items()},
        rows=statuses[(number - 1) * PAGE_SIZE : number * PAGE_SIZE],
        number=number,
        pages=pages,
        folders=folder_choices(project),
        checking=sum(status.checking for status in groups[""]),
        did=query.text("did"),
        changed=[project.subscriptions[id] for id in changed],
        changed_ids=pack_ids(changed),
        matching_ids=pack_ids(status.subscription.id for status in statuses) if pages > 1 else "",
        silent_days=SILENT_DAYS,
        noisy_a_week=NOISY_A_WEEK,
    )


async def change(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    query, service, did = Typed(request.query_params), app.subscriptions, form.text("do")
    if not (ids := sorted(unpack_ids(".".join(form.all("id"))))):
        raise Invalid("Tick at least one subscription first.")
    match did:
        case "pause" | "resume":
            ids = await service.set_paused(grant, ids, did == "pause")
        case "unfollow":
            await service.unfollow(grant, ids)
        case "restore":
            await service.restore_many(grant, ids)
        case "check":
            await service.check_soon(grant, ids)
        case "move":
            if not (form.text("folder") or form.text("newFolder").strip()):
                raise Invalid("Choose a folder to move them to, or name a new one.")
            slug, title = chosen_folder(await app.config.of(grant.project_id), form, "folder")
            await service.move(grant, ids, slug, title, out_of=query.text("in"))
        case _:
            raise Invalid("Choose what to do with them.")
    return redirect(_HERE, **_view(query), page=query.text("page"), did=did, ids=pack_ids(ids))


async def check_all(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    await app.subscriptions.check_soon(grant, [one.id for one in await app.subscriptions.in_use(grant)])
    return redirect(_HERE, did="check")


def _view(query: Typed) -> dict[str, str]:
    return {name: query.text(name) for name in ("show", "q", "in")}


async def _groups(app: App, grant: Grant, query: Typed) -> dict[str, list[Status]]:
    """The subscriptions that the search finds, under each tab."""
    words, folder = query.text("q").casefold().split(), query.text("in")

    def is_found(status: Status) -> bool:
        one = status.subscription
        # Searching what is hidden would give it away, letter by letter.
        text = f"{one.title} {one.selector_for(grant)}".casefold()
        is_in_folder = not folder or any(feed.slug == folder for feed in status.feeds)
        return is_in_folder and all(word in text for word in words)

    known = [*await app.subscriptions.in_use(grant), *await app.subscriptions.unfollowed(grant)]
    known.sort(key=lambda one: natural(one.title))
    found = list(filter(is_found, await app.overview.of(grant, known)))
    used = [status for status in found if status.feeds]
    groups = {"": used} | {name: list(filter(test, used)) for name, test in GROUPS.items()}
    groups["unfollowed"] = [status for status in found if not status.feeds]
    for name, key in _WORST_FIRST.items():
        groups[name].sort(key=key)
    return groups
