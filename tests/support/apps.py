"""Reading apps: each one's calls to the Google Reader API, and what it concludes from the replies."""

import asyncio
from email.utils import parsedate_to_datetime
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from headwater import clock

ALL, READ, STARRED = (f"user/-/state/com.google/{name}" for name in ("reading-list", "read", "starred"))
LABEL, LONG = "user/-/label/", "tag:google.com,2005:reader/item/"
DAY = 86_400


# These types are the strictest that any app asks for.
class Link(Struct):
    href: str


class Attachment(Struct):
    href: str
    type: str
    length: int


class Origin(Struct, rename="camel"):
    stream_id: str
    title: str
    html_url: str


class Item(Struct, rename="camel"):
    id: str
    title: str
    author: str
    published: int
    crawl_time_msec: str
    timestamp_usec: str
    canonical: tuple[Link]
    alternate: tuple[Link]
    summary: dict[str, str]
    categories: list[str]
    origin: Origin
    enclosure: list[Attachment] = []

    @property
    def number(self):
        assert self.id == f"{LONG}{int(self.id[-16:], 16):016x}"
        return int(self.id[-16:], 16)

    @property
    def name(self):
        return f"{self.origin.title}: {self.title}"


class Items(Struct):
    id: str
    updated: int
    items: list[Item]
    continuation: str = ""


class Ids(Struct, rename="camel"):
    item_refs: list[dict[str, str]]
    continuation: str = ""


class Subscription(Struct, rename="camel"):
    id: str
    title: str
    url: str
    html_url: str
    icon_url: str
    categories: list[dict[str, str]]


class Phone:
    """What the apps have in common. `held`, `unread` and `starred` are the app's own copy."""

    prefix, page, batch, sends_token = "/api/greader.php", 1000, 150, True

    def __init__(self, client):
        self.client, self.headers = client, {}
        self.held, self.unread, self.starred, self.subscriptions = {}, set(), set(), {}

    def spell(self, id):
        return f"{LONG}{id:016x}"

    async def sign_in(self, password=None, name="operator"):
        form = {"Email": name, "Passwd": password or self.client.token}
        reply = await self.client.post(f"{self.prefix}/accounts/ClientLogin", data=form, token=None)
        assert reply.status == 200, reply.text
        auth = dict(line.split("=") for line in reply.text.split("\n") if line)["Auth"]
        self.headers = {"Authorization": f"GoogleLogin auth={auth}"}
        self.token = (await self.send("token")).text
        return self

    async def send(self, path, form=None, status=200, **query):
        if isinstance(form, dict):
            form = urlencode(form | ({"T": self.token} if self.sends_token else {}), doseq=True)
        reply = await self.client.request(
            "GET" if form is None else "POST",
            f"{self.prefix}/reader/api/0/{path}",
            token=None,
            headers=self.headers,
            params=query,
            data=form,
        )
        assert reply.status == status, reply.text
        return reply

    async def change(self, path, **form):
        assert (await self.send(path, form)).text == "OK"

    async def tag(self, names, **tags):
        ids = [id for id, item in self.held.items() if item.name in names]
        assert len(ids) == len(names)
        await self.change("edit-tag", i=list(map(self.spell, ids)), **tags)

    async def lists(self):
        """Returns the titles in each folder. Those in none are under the empty name."""
        tags = (await self.send("tag/list", output="json")).json()["tags"]
        listed = (await self.send("subscription/list", output="json")).json()["subscriptions"]
        self.subscriptions = {one.title: one for one in msgspec.convert(listed, list[Subscription])}
        folders = {}
        for one in self.subscriptions.values():
            assert one.id.startswith("feed/") and one.url and one.html_url
            assert all({"id": folder["id"], "type": "folder"} in tags for folder in one.categories)
            for label in [folder["label"] for folder in one.categories] or [""]:
                folders.setdefault(label, set()).add(one.title)
        return folders

    async def ids(self, s=ALL, **query):
        found, query = [], {"n": self.page} | query
        while True:
            reply = await self.send("stream/items/ids", s=s, **query)
            page = msgspec.json.decode(reply.body, type=Ids)
            found += [int(ref["id"]) for ref in page.item_refs]
            self.date = int(parsedate_to_datetime(reply.headers["Date"]).timestamp())
            if "continuation" not in reply.json():
                assert len(set(found)) == len(found) and all(0 < id < 10**15 for id in found)
                return found
            assert page.continuation not in ("", query.get("c"))
            query["c"] = page.continuation

    async def fetch(self, ids):
        ids = sorted(ids)
        calls = (
            self.send("stream/items/contents", {"i": list(map(self.spell, ids[n : n + self.batch]))})
            for n in range(0, len(ids), self.batch)
        )
        items = [item for reply in await asyncio.gather(*calls) for item in self.take(reply).items]
        assert [item.number for item in items] == ids
        return items

    def take(self, reply):
        page = msgspec.json.decode(reply.body, type=Items)
        for item in page.items:
            assert item.origin.stream_id in [one.id for one in self.subscriptions.values()]
            self.held[item.number] = item
        return page

    def believe(self, items):
        for item in items:
            (self.unread.discard if READ in item.categories else self.unread.add)(item.number)
            (self.starred.add if STARRED in item.categories else self.starred.discard)(item.number)

    async def sync(self):
        """Returns the names of the unread and of the starred articles."""
        await self.lists()
        await self.refresh()
        return self.names(self.unread), self.names(self.starred)

    async def refresh(self, also=()):
        self.unread, self.starred = set(await self.ids(xt=READ)), set(await self.ids(STARRED))
        for item in await self.fetch({*also, *self.unread, *self.starred} - self.held.keys()):
            assert (READ in item.categories) == (item.number not in self.unread)
            assert (STARRED in item.categories) == (item.number in self.starred)

    def names(self, ids):
        return {self.held[id].name for id in ids}


def _ago(days):
    return clock.now() // clock.SECOND - days * DAY


class NetNewsWire(Phone):
    prefix, since = "", None

    async def refresh(self):
        recent = await self.ids(ot=self.since or _ago(90))
        self.since = self.date if recent else self.since
        await super().refresh(recent)


class Capy(Phone):
    page, batch = 10_000, 250


class Reeder(Phone):
    page, batch = 10_000, 100

    def spell(self, id):
        return f"{id:016x}"


class ReadYou(Phone):
    """An article turns read only by being in the list of what was read in the last month."""

    prefix, batch = "/api/greader.php/", 100

    def spell(self, id):
        return str(id)

    async def refresh(self):
        assert (await self.send("user-info", output="json")).json()["userName"]
        unread, starred, read = await asyncio.gather(
            self.ids(xt=READ), self.ids(STARRED), self.ids(it=READ, ot=_ago(30))
        )
        assert read == await self.ids(READ, ot=_ago(30))
        self.unread, self.starred = self.unread.union(unread).difference(read), set(starred)
        await self.fetch({*unread, *starred, *read} - self.held.keys())


class RssGuard(Phone):
    """It takes each article's state from the article, which it fetches again when a list disagrees."""

    page, batch, sends_token = 200_000, 9999, False

    async def refresh(self):
        starred, listed, unread = [
            set(await self.ids(**query, ot=_ago(365))) for query in ({"s": STARRED}, {}, {"xt": READ})
        ]
        changed = (starred ^ self.starred) | ((unread ^ self.unread) & listed)
        self.believe(await self.fetch(changed | (listed - self.held.keys())))


class FeedMe(Phone):
    async def refresh(self):
        counts = (await self.send("unread-count")).json()
        self.starred, self.unread, query = set(await self.ids(STARRED, n=500, ot=0)), set(), {}
        while query.get("c") != "":
            page = self.take(await self.send("stream/contents", s=ALL, xt=READ, ot=0, n=2, **query))
            self.unread.update(item.number for item in page.items)
            query["c"] = page.continuation
        assert counts["max"] == len(self.unread)
        await self.fetch(self.starred - self.held.keys())
