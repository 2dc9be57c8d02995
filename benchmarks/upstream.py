"""Everything that the benchmarks read, served on loopback by a process of its own.

/feeds/<n>          the corpus: 50 entries of about 1.4 KB of HTML, RSS or Atom in turn, with an ETag
/growing/<n>        the aged home's feeds: the latest 20 entries, with a new one at each request
/<delay>/ode/feed   Ode streams named by rank, posting at 1/rank, in pages of 40, after `delay` ms
/v1                 a model that answers at once
/requests           how many feeds, Ode pages and completions were asked for
"""

import asyncio
import random
import socket
import sys
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from importlib.resources import files
from itertools import accumulate
from xml.sax.saxutils import escape

from aiohttp import web

from benchmarks.corpus import RARE_WORD, WORDS, body, words

ENTRIES = 50

_NOW = datetime.fromtimestamp(time.time() // 3600 * 3600, UTC)
_LISTED = 20


def feed(base, number):
    chance = random.Random(number)
    ages = accumulate(chance.randrange(60, 40_000) for _ in range(ENTRIES))
    return _document(base, number, {n: _NOW - timedelta(seconds=age) for n, age in enumerate(ages)})


def _document(base, number, times):
    site, entries = f"{base}/sites/{number}", []
    for index, at in times.items():
        chance = random.Random(f"{number} {index}")
        link, title = f"{site}/posts/{index}", words(chance, 7)
        text = escape(body(chance, link, f"{base}/images/{number}-{index}.png"))
        if number % 2:
            entries.append(
                f'<entry><id>{link}</id><title>{title}</title><link href="{link}"/>'
                f'<updated>{at.isoformat()}</updated><content type="html">{text}</content></entry>'
            )
        else:
            entries.append(
                f"<item><guid>{link}</guid><title>{title}</title><link>{link}</link>"
                f"<pubDate>{format_datetime(at)}</pubDate><description>{text}</description></item>"
            )
    head = f"<title>Site {number}</title>"
    if number % 2:
        head += f"<id>{site}/</id><updated>{_NOW.isoformat()}</updated>"
        document = f'<feed xmlns="http://www.w3.org/2005/Atom">{head}{"".join(entries)}</feed>'
    else:
        head += f"<link>{site}/</link><description>A site</description>"
        document = f'<rss version="2.0"><channel>{head}{"".join(entries)}</channel></rss>'
    return f'<?xml version="1.0" encoding="utf-8"?>{document}'.encode()


def application(base, count):
    feeds, requests, routes = [feed(base, number) for number in range(count)], Counter(), web.RouteTableDef()

    @routes.get("/feeds/{number}")
    async def corpus(request):
        requests["feeds"] += 1
        number = int(request.match_info["number"])
        headers = {"ETag": f'"{number}"'}
        if request.headers.get("If-None-Match") == headers["ETag"]:
            requests["unchanged"] += 1
            return web.Response(status=304, headers=headers)
        return web.Response(body=feeds[number], content_type="application/xml", headers=headers)

    grown = defaultdict(list)

    @routes.get("/growing/{number}")
    async def growing(request):
        times = grown[number := int(request.match_info["number"])]
        times.append(datetime.now(UTC).replace(microsecond=0))
        latest = dict(list(enumerate(times))[: -_LISTED - 1 : -1])
        return web.Response(body=_document(base, number, latest), content_type="application/xml")

    @routes.get("/images/{name}")
    async def image(request):
        return web.FileResponse(files("headwater") / "web/pages/static/icon-512.png")

    @routes.get("/{delay}/ode/feed/capabilities")
    async def capabilities(request):
        return web.json_response(
            {"selectorMode": "FREEFORM", "selectorKinds": ["CATEGORY"], "maxPageSize": 40}
        )

    @routes.get("/{delay}/ode/feed/items")
    async def items(request):
        requests["items"] += 1
        await asyncio.sleep(int(request.match_info["delay"]) / 1000)
        rank, first = int(request.query["selector"]), int(request.query.get("cursor", -1)) + 1
        page = [
            {
                "id": f"{rank}-{index}",
                "cursor": str(index),
                "publishedAt": f"{_NOW - timedelta(seconds=rank * (10 * index + 3)):%Y-%m-%dT%H:%M:%SZ}",
                "title": f"Entry {index} of stream {rank}",
                "url": f"https://live.example/{rank}/{index}",
                "summary": " ".join(WORDS[index : index + 40]),
            }
            for index in range(first, first + min(40, int(request.query["limit"])))
        ]
        return web.json_response({"items": page, "nextCursor": page[-1]["cursor"], "hasMore": True})

    @routes.post("/v1/chat/completions")
    async def completion(request):
        requests["completions"] += 1
        asked = (await request.json())["messages"][-1]["content"]
        answer, other = ("Yes", "No") if asked.count(RARE_WORD) > 1 else ("No", "Yes")
        top = [{"token": answer, "logprob": -0.01}, {"token": other, "logprob": -6.0}]
        choice = {
            "message": {"role": "assistant", "content": answer},
            "finish_reason": "stop",
            "logprobs": {"content": [{**top[0], "top_logprobs": top}]},
        }
        return web.json_response({"choices": [choice]})

    @routes.get("/requests")
    async def counts(request):
        return web.json_response(requests)

    app = web.Application()
    app.add_routes(routes)
    return app


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        served = application(address, int(sys.argv[1]))
        print(address, flush=True)
        web.run_app(served, sock=listener, access_log=None, print=None)
