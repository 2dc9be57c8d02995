"""What the fakes of the live services share."""

import random
from datetime import UTC, datetime

import msgspec

from headwater.protocols.base import SourceConfig

NOON = 1772366400
# Seconds before noon, newest first: single entries, and ties that are larger than a small page.
AGES = [0, 0, 1, 5, *[9] * 14, 10, 60, 60, 3600, 40 * 86400]


def iso(seconds, timespec="milliseconds"):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


def seconds_of(text):
    return datetime.fromisoformat(text).timestamp()


def protocol_for(kind, http, url, key=None, **options):
    async def credential():
        return key() if callable(key) else key

    return kind(
        SourceConfig(
            id="test",
            base_url=url,
            http=http,
            credential=credential,
            private_hosts=frozenset({"127.0.0.1", "127.0.0.2"}),
            options=msgspec.convert(options, kind.Options),
        )
    )


class Fake:
    """`rows` maps each entry's id to its row, newest first. `hidden` are those that cannot be shown."""

    key = None

    def __init__(self):
        self.rows, self.hidden, self.log, self.options = {}, set(), [], {}
        self.random = random.Random(1)

    @property
    def expected(self):
        return [entry_id for entry_id in self.rows if entry_id not in self.hidden]

    def delete(self, entry_id):
        del self.rows[entry_id]

    def by_time(self, time, *, newest_first=True):
        """Ties come in another order each time."""
        rows = self.random.sample(list(self.rows.values()), len(self.rows))
        return sorted(rows, key=time, reverse=newest_first)

    async def connect(self, serve, http):
        async def handle(request):
            self.log.append(request)
            return await self.handle(request)

        self.url = await serve(handle)
        return protocol_for(self.protocol, http, self.url, lambda: self.key, **self.options)


async def read_all(protocol, request):
    entries = []
    for _ in range(500):
        chunk = await protocol.fetch(request)
        entries += chunk.entries
        if not chunk.has_more:
            return entries
        request = msgspec.structs.replace(request, cursor=chunk.next_cursor)
    raise AssertionError("the stream does not end")


def ids(entries):
    return [entry.id for entry in entries]
