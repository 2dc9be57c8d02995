"""Subscribing, unsubscribing, renaming, and moving between folders."""

from collections.abc import Sequence

from msgspec.structs import replace
from starlette.responses import Response

from headwater.config.feed import ALL, RSS, Definition, Feed, picks_of
from headwater.config.slugs import free_slug
from headwater.config.subscription import Subscription
from headwater.errors import Conflict, HeadwaterError, Invalid, NotFound
from headwater.feeds.apps.outline import Members, Outline
from headwater.subscriptions.service import Changes
from headwater.web.greader import names
from headwater.web.greader.calls import AppCall, ok
from headwater.web.problems import json_response

# An app asks for a new subscription's articles at once, so the reply waits this long for them.
FIRST_POLL_SECONDS = 10.0


async def quickadd(call: AppCall) -> Response:
    address = call.parameters.text("quickadd")
    try:
        subscription = await _follow(call, address)
    except HeadwaterError as error:
        # Apps show the cause only if it comes in a reply that succeeded.
        call.request.scope["error"] = error
        return json_response({"numResults": 0, "query": address, "error": error.message})
    found = {"streamId": names.of_subscription(subscription.id), "streamName": subscription.title}
    return json_response({"numResults": 1, "query": address, **found})


async def edit_subscription(call: AppCall) -> Response:
    parameters = call.parameters
    action, streams, titles = parameters.text("ac"), parameters.all("s"), parameters.all("t")
    if action not in ("subscribe", "edit", "unsubscribe") or not streams:
        raise Invalid("Give s, and one of subscribe, edit and unsubscribe as ac.", field="ac")
    added, removed = ([*filter(None, map(names.folder_title, parameters.all(name)))] for name in "ar")
    for number, stream in enumerate(dict.fromkeys(streams)):
        one = names.subscribed(call.view.outline, stream)
        if one is None and action == "subscribe":
            one = await _follow(call, stream)
        call.request.scope["fields"] = {"do": action, "title": one and one.title}
        if action == "unsubscribe":
            await _unfollow(call, one)
        elif one is None:
            raise NotFound("There is no such subscription. It may have been removed.", field="s")
        else:
            await _rename(call, one, titles[number].strip() if number < len(titles) else "")
            await _move(call, one, added, [title for title in removed if title not in added])
    return ok()


async def rename_folder(call: AppCall) -> Response:
    title = names.folder_title(call.parameters.text("dest"))
    if not title:
        raise Invalid.at("dest", "a folder needs a name.")
    if not (feeds := _named_folder(call)):
        raise NotFound("There is no such folder. It may have been removed or renamed.", field="s")
    for feed in feeds:
        await _save(call, feed, replace(feed.definition, title=title))
    return ok()


async def remove_folder(call: AppCall) -> Response:
    """Its subscriptions stay followed. A feed that also holds what the app cannot see stays, with that."""
    app, outline = call.app, call.view.outline
    for feed in _named_folder(call):
        members = outline.members_of(feed)
        await app.subscriptions.add_to_feeds(call.grant, {ALL: sorted(members.subscriptions)}, {})
        rest = _without(outline, feed, members)
        if rest.has_inputs:
            await _save(call, feed, rest)
        else:
            await app.feeds.delete(call.grant, feed.slug)
    return ok()


async def import_opml(call: AppCall) -> Response:
    await call.app.opml.take_in(call.grant, await call.request.body())
    return ok()


async def export_opml(call: AppCall) -> Response:
    return Response(await call.app.opml.export(call.grant), media_type="text/x-opml")


async def _follow(call: AppCall, address: str) -> Subscription:
    app, grant, address = call.app, call.grant, address.removeprefix("feed/").strip()
    if not address:
        raise Invalid("Give the address of a feed or a site.")
    found = await app.discovery.find(grant, address, source=RSS)
    followed = await app.subscriptions.follow(grant, found[0].stream)
    await app.sync.ready(grant.project_id, [followed.id], FIRST_POLL_SECONDS)
    followed = await app.subscriptions.get(grant, followed.id)
    call.request.scope["fields"] = {"title": followed.title}
    return followed


async def _unfollow(call: AppCall, one: Subscription | Feed | None) -> None:
    # Some apps unsubscribe from all that is in a folder when the folder is deleted.
    if isinstance(one, Feed):
        raise Conflict(f"{one.title} is a feed that Headwater makes. Delete it on its Edit page there.")
    if one:
        await call.app.subscriptions.unfollow(call.grant, [one.id])


async def _rename(call: AppCall, one: Subscription | Feed, title: str) -> None:
    if not title or title == one.title:
        return
    # Whoever saves a prompt feed becomes its owner, and its runs would then depend on the app's password.
    if isinstance(one, Feed):
        raise Conflict(f"{one.title} is a feed that Headwater makes. Rename it on its Edit page there.")
    await call.app.subscriptions.update(call.grant, one.id, Changes(title=title), fetch=False)


async def _move(
    call: AppCall, one: Subscription | Feed, added: Sequence[str], removed: Sequence[str]
) -> None:
    app, grant = call.app, call.grant
    for title in added:
        outline = (await app.apps.of(grant)).outline
        folder = next(iter(outline.feeds_titled(title)), None)
        slug = folder.slug if folder else free_slug(title, outline.project.feeds)
        definition = folder.definition if folder else Definition(title=title).checked()
        if isinstance(one, Subscription):
            await app.subscriptions.add_to_feeds(grant, {slug: [one.id]}, {slug: title}, fetch=False)
        elif not (folder and one.id in outline.members_of(folder).feeds):
            including = replace(definition, includes=(*definition.includes, one.slug))
            await app.feeds.put(grant, slug, including, version=folder.updated_at if folder else None)
    for title in removed:
        outline = (await app.apps.of(grant)).outline
        folders = outline.feeds_titled(title)
        if isinstance(one, Subscription):
            rest = [feed for feed in outline.project.holders.get(one.id, ()) if feed not in folders]
            # Leaving its last folder does not unsubscribe it.
            slugs = [feed.slug for feed in rest] + [ALL] * all(feed.mode for feed in rest)
            await app.subscriptions.update(grant, one.id, Changes(feeds=tuple(slugs)), fetch=False)
        else:
            for folder in folders:
                await _save(call, folder, _without(outline, folder, Members(feeds=frozenset([one.id]))))


def _named_folder(call: AppCall) -> list[Feed]:
    title = names.folder_title(call.parameters.text("s") or call.parameters.text("t"))
    call.request.scope["fields"] = {"title": title}
    return call.view.outline.feeds_titled(title or "")


def _without(outline: Outline, folder: Feed, members: Members) -> Definition:
    slugs = {outline.feeds[id].slug for id in members.feeds}
    streams = {outline.subscriptions[id].stream for id in members.subscriptions} | set(map(picks_of, slugs))
    return replace(
        folder.definition,
        streams=tuple(one for one in folder.definition.streams if one not in streams),
        includes=tuple(slug for slug in folder.definition.includes if slug not in slugs),
    )


async def _save(call: AppCall, folder: Feed, definition: Definition) -> None:
    await call.app.feeds.put(call.grant, folder.slug, definition, fetch=False, version=folder.updated_at)
