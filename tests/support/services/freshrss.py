"""FreshRSS, which drops the first row of a continuation unseen, and lists everything for an unknown label."""

from aiohttp import web

from headwater.protocols.freshrss import FreshRss
from tests.support.services.base import AGES, NOON, Fake

ITEM = "tag:google.com,2005:reader/item/"


class FakeFreshRss(Fake):
    protocol, selector, key = FreshRss, "all", "api-password"
    category = "Local"

    def __init__(self):
        super().__init__()
        self.options, self.token = {"username": "ada"}, "ada/0123abcd"
        for n, age in enumerate(AGES):
            number = (NOON - age) * 10**6 + 100 - n
            self.rows[str(number)] = {
                "id": f"{ITEM}{number:016x}",
                "timestampUsec": str(number),
                "published": NOON - self.random.randrange(3600, 10**7),
                "title": f"Q＆A ＜{n}＞",
                "canonical": [] if n in (0, 5) else [{"href": f"https://news.example/{n}"}],
                "summary": {"content": "<p>Back on Monday.</p>"},
                "categories": ["user/-/label/Local", "ferries"],
                "enclosure": [{"href": "https://news.example/a.png", "type": "image/png"}],
                "origin": {"streamId": "feed/7", "title": "Harbour news"},
            }
        self.hidden = {number for number, row in self.rows.items() if not row["canonical"]}

    async def handle(self, request):
        path, query, form = request.path.removeprefix("/api/greader.php"), request.query, await request.post()
        if path == "/accounts/ClientLogin":
            if (form["Email"], form["Passwd"]) != ("ada", "api-password"):
                return web.Response(status=401, text="Unauthorized!")
            return web.Response(text=f"SID={self.token}\nLSID=null\nAuth={self.token}\n")
        if request.headers.get("Authorization") != f"GoogleLogin auth={self.token}":
            return web.Response(status=401, text="Unauthorized!", headers={"Google-Bad-Token": "true"})
        match path.removeprefix("/reader/api/0/"):
            case "subscription/list":
                folder = {"id": "user/-/label/Local", "label": "Local"}
                feed = {
                    "id": "feed/7",
                    "title": "Harbour",
                    "url": "https://x.example/",
                    "categories": [folder],
                }
                return web.json_response({"subscriptions": [feed]})
            case "tag/list":
                tags = [{"id": "user/-/state/com.google/starred"}, {"id": f"user/-/label/{self.category}"}]
                return web.json_response({"tags": tags})
            case "stream/items/ids":
                older, count = query.get("r") != "o", int(query.get("n", 20))
                numbers = sorted(map(int, self.rows), reverse=older)
                if query.get("c", "").isdecimal():
                    start = int(query["c"])
                    numbers = [
                        number for number in numbers if (number <= start if older else number >= start)
                    ][1:]
                more = {"continuation": numbers[count - 1]} if len(numbers) >= count else {}
                return web.json_response({"itemRefs": [{"id": str(n)} for n in numbers[:count]], **more})
            case "stream/items/contents":
                rows = [row for row in self.rows.values() if row["id"] in form.getall("i")]
                return web.json_response({"items": self.random.sample(rows, len(rows))})
        return web.Response(status=400, text="Bad Request!")
