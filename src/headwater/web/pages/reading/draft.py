"""A feed as it stands in the editor's form, which carries it from one step to the next."""

from msgspec import Struct
from msgspec.structs import replace

from headwater.config.feed import DEFAULT_PAGE_SIZE, Definition, Feed, Mode
from headwater.config.project import Project
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter
from headwater.web.pages.forms import Typed
from headwater.web.pages.id_lists import unpack_ids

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
    # What that feed then held. They tell what was unticked here from what was added elsewhere.
    had_ids: frozenset[int] = frozenset()
    had_includes: frozenset[str] = frozenset()


def draft_of(feed: Feed) -> Draft:
    return Draft(
        feed.slug,
        feed.definition,
        version=feed.updated_at,
        had_ids=frozenset(feed.subscription_ids),
        had_includes=frozenset(feed.definition.includes),
    )


def caught_up(project: Project, feed: Feed, draft: Draft) -> Draft:
    """The draft with what the feed has gained since it was opened, and without what the feed has lost."""
    now, mine = draft_of(feed), draft.definition
    lost = draft.had_ids - now.had_ids
    streams = [one for one in mine.streams if project.describe(one).id not in lost]
    streams += (one for one in feed.definition.streams if project.describe(one).id not in draft.had_ids)
    includes = [slug for slug in mine.includes if slug not in draft.had_includes - now.had_includes]
    includes += (slug for slug in feed.definition.includes if slug not in draft.had_includes)
    merged = replace(mine, streams=tuple(dict.fromkeys(streams)), includes=tuple(dict.fromkeys(includes)))
    return replace(now, definition=merged, source=draft.source, opened=draft.opened)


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
        # A plain feed has none, but the sentence stays in the form until it is saved.
        prompt=form.text("prompt"),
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
        frozenset(unpack_ids(form.text("hadIds"))),
        frozenset(form.text("hadIncludes").split()),
    )
