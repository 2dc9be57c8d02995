"""A feed as it stands in the editor's form, which carries it from one step to the next."""

from msgspec import Struct

from headwater.config.feed import DEFAULT_PAGE_SIZE, Definition, Mode
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from headwater.web.pages.forms import Typed

MODES: dict[str, Mode] = {"sift": "sift", "digest": "digest", "agent": "agent"}


class Draft(Struct, frozen=True):
    slug: str
    definition: Definition
    # The source whose streams are on offer.
    source: str = ""
    # The facet values whose children show, each as `source:key:value`.
    opened: frozenset[str] = frozenset()
    # The saved feed's `updated_at` when the form was opened.
    version: int | None = None


def read_draft(form: Typed) -> Draft:
    mode = MODES.get(form.text("mode"))
    facets: dict[str, list[str]] = {}
    for chosen in form.all("facet"):
        key, _, value = chosen.partition("=")
        facets.setdefault(key, []).append(value)
    size = form.text("pageSize").strip()
    schedule = form.text("cron").strip() if form.text("schedule") == "cron" else form.text("schedule")
    definition = Definition(
        title=form.text("title"),
        streams=tuple(dict.fromkeys(Stream(*text.split(":", 1)) for text in form.all("stream"))),
        includes=tuple(dict.fromkeys(filter(None, form.all("includes")))),
        filter=Filter(
            text=form.text("text"),
            languages=form.text("languages"),
            include=form.text("include"),
            exclude=form.text("exclude"),
            since=form.text("since"),
            until=form.text("until"),
            facets={key: tuple(values) for key, values in facets.items()},
        ),
        # What is no number becomes 0, which saving refuses by name.
        page_size=int(size[:9]) if size.isdecimal() else 0 if size else DEFAULT_PAGE_SIZE,
        mode=mode,
        prompt=form.text("prompt") if mode else None,
        schedule=schedule if mode else None,
        timezone=form.text("timezone") if mode else None,
        webhook=form.text("webhook"),
    )
    return Draft(
        form.text("slug").strip().removeprefix("/"),
        definition,
        form.text("pick") or form.text("source"),
        frozenset(form.all("opened")) ^ frozenset(form.all("toggle")),
        form.number("version", int),
    )
