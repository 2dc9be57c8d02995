"""The lists of subscriptions and folders, and their counts."""

from typing import Any

from msgspec import Struct
from starlette.responses import Response

from headwater.config.addresses import split_password
from headwater.config.subscription import sees_addresses
from headwater.feeds.apps.outline import Members
from headwater.web.auth import base_url
from headwater.web.greader import icons, names
from headwater.web.greader.calls import AppCall
from headwater.web.problems import json_response


class Origin(Struct, rename="camel"):
    stream_id: str
    title: str
    html_url: str


class Origins:
    """How each subscription is named to one caller, and the folders that it is in."""

    def __init__(self, call: AppCall) -> None:
        self._reader, self._outline = call.view.reader, call.view.outline
        self.base = base_url(call.request)

    def of(self, subscription_id: int | None, feed_id: int | None) -> tuple[Origin, list[str]]:
        """With neither id, this is the origin of clips that belong to no subscription."""
        folders = self._outline.folders.items()
        if feed_id:
            feed = self._outline.feeds[feed_id]
            origin = Origin(names.of_feed(feed_id), feed.title, f"{self.base}/{feed.slug}")
            return origin, [title for title, members in folders if feed_id in members.feeds]
        if not subscription_id:
            return Origin(names.CLIPS, "Other clips", f"{self.base}/-/clips"), []
        subscription = self._outline.subscriptions[subscription_id]
        site = subscription.site_url
        if not site or self._reader.without_addresses(site) != site:
            site = self.page_of(subscription_id)
        origin = Origin(names.of_subscription(subscription_id), subscription.title, site)
        return origin, [title for title, members in folders if subscription_id in members.subscriptions]

    def page_of(self, subscription_id: int) -> str:
        return f"{self.base}/-/streams/{subscription_id}"


async def subscription_list(call: AppCall) -> Response:
    outline, origins, signer = call.view.outline, Origins(call), icons.Signer(call.app)

    def listed(subscription_id: int | None, feed_id: int | None, url: str = "", icon: str = "") -> Any:
        origin, folders = origins.of(subscription_id, feed_id)
        return {
            "id": origin.stream_id,
            "title": origin.title,
            "url": url or origin.html_url,
            "htmlUrl": origin.html_url,
            "iconUrl": icon and origins.base + icon,
            "categories": [{"id": names.of_folder(title), "label": title} for title in folders],
        }

    found = [listed(None, id, icon=icons.OURS) for id in outline.feeds]
    for id, one in outline.subscriptions.items():
        is_shown = one.has_address and "://" in one.selector and sees_addresses(call.grant)
        url = split_password(one.selector)[0] if is_shown else origins.page_of(id)
        found.append(listed(id, None, url, signer.path(call.grant.project_id, one)))
    if await call.view.has_other_clips():
        found.append(listed(None, None, icon=icons.OURS))
    return json_response({"subscriptions": found})


async def tag_list(call: AppCall) -> Response:
    folders = ({"id": names.of_folder(title), "type": "folder"} for title in call.view.outline.folders)
    return json_response({"tags": [{"id": names.STARRED}, *folders]})


async def unread_count(call: AppCall) -> Response:
    outline, counts = call.view.outline, await call.view.counts()
    streams = {names.READING_LIST: outline.everything}
    streams |= {names.of_folder(title): members for title, members in outline.folders.items()}
    streams |= {names.of_subscription(id): Members(frozenset([id])) for id in outline.subscriptions}
    streams |= {names.of_feed(id): Members(feeds=frozenset([id])) for id in outline.feeds}
    counted = {stream: counts.of(members) for stream, members in streams.items()}
    listed = [
        {"id": stream, "count": count.unread, "newestItemTimestampUsec": str(count.newest)}
        for stream, count in counted.items()
    ]
    return json_response({"max": counted[names.READING_LIST].unread, "unreadcounts": listed})
