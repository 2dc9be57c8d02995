"""The USGS earthquake catalogue, through its FDSN event service."""

from urllib.parse import quote

from headwater import clock
from headwater.protocols.foreign import Json, present
from headwater.protocols.timebound import Listing, Span, TimeBound
from headwater.timeline.contract import Capabilities, ExtraField, Fetch, Selector
from headwater.timeline.entry import Entry

_SITE = "https://earthquake.usgs.gov"
_SERVICE = "/fdsnws/event/1"
_MAGNITUDES = {"all": None, "m2.5": "2.5", "m4.5": "4.5", "m6": "6"}
# Without a start the service looks back only 30 days. This is before its first event.
_BEGINNING = "1500-01-01T00:00:00Z"


class Usgs(TimeBound):
    title = "USGS earthquakes"
    needs_base_url = False
    selector_help = "all, m2.5, m4.5 or m6: the least magnitude."
    max_rows = 10_000
    template = f"protocol: usgs\nbaseUrl: {_SITE}\n"

    @property
    def base_url(self) -> str:
        return self.config.base_url.removesuffix("/query").removesuffix(_SERVICE) or _SITE

    async def capabilities(self) -> Capabilities:
        return Capabilities(
            selector_mode="ENUMERABLE",
            selector_kinds=("CATEGORY",),
            pushdown_since=True,
            supports_newer_direction=True,
            max_page_size=200,
            carries_full_body=True,
            extra_fields=(
                ExtraField("magnitude", "Magnitude"),
                ExtraField("depthKm", "Depth (km)"),
                ExtraField("alert", "Alert level"),
                ExtraField("felt", "Felt reports"),
                ExtraField("status", "Status"),
            ),
        )

    async def selectors(self) -> list[Selector]:
        return [
            Selector(value, f"Magnitude {least} and above" if least else "All events")
            for value, least in _MAGNITUDES.items()
        ]

    def check_selector(self, selector: str) -> str | None:
        return None if (selector.strip() or "all") in _MAGNITUDES else f"Use {self.selector_help}"

    async def listing(self, request: Fetch, span: Span, size: int) -> Listing:
        query = present(
            format="geojson",
            orderby="time" if request.direction == "OLDER" else "time-asc",
            limit=size,
            minmagnitude=_MAGNITUDES[request.selector.strip() or "all"],
            starttime=_BEGINNING if span.first is None else _instant(span.first),
            # A bound means the very start of its second.
            endtime=None if span.last is None else _instant(span.last + 1),
        )
        reply = await self.send(f"{_SERVICE}/query", query)
        rows = [] if reply.status == 204 else self.rows((await self.read(reply))["features"])
        return Listing(rows, cut=len(rows) >= size)

    async def load(self, entry_id: str, reader: str | None) -> Entry | None:
        if not entry_id.strip():
            return None
        reply = await self.send(f"{_SERVICE}/query", {"format": "geojson", "eventid": entry_id})
        # 409 is an event that was deleted.
        return None if reply.status in (204, 404, 409) else self.entry(await self.read(reply))

    def identify(self, row: Json) -> tuple[int | None, str | None]:
        return row["properties"]["time"].unix_time(1000), row["id"].text

    def entry(self, row: Json) -> Entry | None:
        time, event_id = self.identify(row)
        event = row["properties"]
        if time is None or not event_id or event["status"].text == "deleted":
            return None
        magnitude, place, kind = event["mag"].number, event["place"].text, event["type"].text
        longitude, latitude, depth = (row["geometry"]["coordinates"][n].number for n in range(3))
        facts = (
            (kind or "event").capitalize() + ("" if magnitude is None else f" of magnitude {magnitude:g}"),
            place,
            None if depth is None else f"{depth:g} km deep",
        )
        summary = ", ".join(filter(None, facts))
        return Entry(
            id=event_id,
            published_at=clock.from_micros(time),
            title=event["title"].text or summary,
            url=event["url"].url or f"{_SITE}/earthquakes/eventpage/{quote(event_id, safe='')}",
            summary=summary + ".",
            tags=(kind,) if kind else (),
            extras=present(
                magnitude=magnitude,
                place=place,
                depthKm=depth,
                latitude=latitude,
                longitude=longitude,
                alert=event["alert"].text,
                felt=event["felt"].integer,
                status=event["status"].text,
            ),
        )


def _instant(second: int) -> str:
    return clock.from_micros(second * clock.SECOND).isoformat().replace("+00:00", "Z")
