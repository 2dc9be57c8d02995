"""What a feed is, and the checks that need nothing but the definition."""

from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from headwater.errors import Invalid
from headwater.markup import storable
from headwater.timeline.entry import Stream
from headwater.timeline.filter import Filter

Mode = Literal["sift", "agent", "digest"]

DEFAULT_PAGE_SIZE = 20
MAX_PAGE_SIZE = 200
MAX_STREAMS = 5000
MAX_SELECTOR_LENGTH = 2000
MAX_TITLE_LENGTH = 200
MAX_PROMPT_LENGTH = 4000

MAX_INCLUDES = 100

# The feed of everything that is followed.
ALL = "all"
ALL_TITLE = "Everything"
RSS = "rss"
CATALOG = "catalog"
PICKS_PREFIX = "feed:"


class Definition(Struct, frozen=True, kw_only=True, rename="camel"):
    title: str | None = None
    streams: tuple[Stream, ...] = ()
    # The slugs of feeds whose entries, or picks, it also holds.
    includes: tuple[str, ...] = ()
    filter: Filter = Filter()
    page_size: int = DEFAULT_PAGE_SIZE
    prompt: str | None = None
    mode: Mode | None = None
    # Cron, read in `timezone`.
    schedule: str | None = None
    timezone: str | None = None
    # The score from which sift picks an entry.
    threshold: float | None = None
    # The id of the webhook document that gets its alerts or digests.
    webhook: str | None = None

    @property
    def has_inputs(self) -> bool:
        return bool(self.streams or self.includes)

    @property
    def reads_nothing(self) -> bool:
        """Whether it is a sift or digest whose inputs were all unfollowed or deleted."""
        return self.mode in ("sift", "digest") and not self.has_inputs

    def checked(self) -> "Definition":
        """The definition as it is stored, or `Invalid` naming the field."""
        prompt = _text("prompt", self.prompt, MAX_PROMPT_LENGTH)
        if len(self.includes) > MAX_INCLUDES:
            raise Invalid.at("includes", f"at most {MAX_INCLUDES} feeds.")
        includes = tuple(dict.fromkeys(slug.strip().removeprefix("/") for slug in self.includes))
        if self.reads_nothing:
            includes = (ALL,)
        checked = replace(
            self,
            title=_text("title", self.title, MAX_TITLE_LENGTH),
            streams=checked_streams(self.streams),
            includes=includes,
            filter=self.filter.checked(),
            page_size=checked_page_size(self.page_size),
            prompt=prompt,
            mode=self.mode or (None if not prompt else "sift" if self.has_inputs else "agent"),
            schedule=_text("schedule", self.schedule, 200),
            timezone=_text("timezone", self.timezone, 100),
            webhook=_text("webhook", self.webhook, 100),
        )
        if checked.mode in ("sift", "agent") and not prompt:
            raise Invalid.at("prompt", f"mode {checked.mode} needs a sentence that says what to find.")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise Invalid.at("threshold", "use a number from 0 to 1.")
        if checked.timezone:
            _check_timezone(checked.timezone)
        if checked.schedule:
            if not checked.mode:
                raise Invalid.at(
                    "schedule", "only a feed with a prompt has runs. Streams are polled without one."
                )
            _check_schedule(checked.schedule)
        return checked


class Feed(Struct, frozen=True, kw_only=True):
    id: int
    project_id: int
    slug: str
    definition: Definition
    subscription_ids: tuple[int, ...]
    included_ids: tuple[int, ...]
    owner: str
    # It also moves when a subscription is added or taken out, so it serves as the feed's version.
    updated_at: int

    @property
    def title(self) -> str:
        return self.definition.title or self.slug

    @property
    def mode(self) -> Mode | None:
        return self.definition.mode

    @property
    def is_folder(self) -> bool:
        """Whether subscriptions can be filed under it: it is any plain feed but `/all`."""
        return not self.mode and self.slug != ALL


def checked_streams(streams: tuple[Stream, ...]) -> tuple[Stream, ...]:
    if len(streams) > MAX_STREAMS:
        raise Invalid.at("streams", f"{len(streams):,} streams are more than the limit of {MAX_STREAMS:,}.")
    return tuple(
        dict.fromkeys(
            Stream(
                _text("streams", stream.source, 100) or "",
                _text("streams", stream.selector, MAX_SELECTOR_LENGTH) or "",
            )
            for stream in streams
        )
    )


def checked_page_size(size: int) -> int:
    if not 1 <= size <= MAX_PAGE_SIZE:
        raise Invalid.at("pageSize", f"use a number from 1 to {MAX_PAGE_SIZE}.")
    return size


def picks_of(slug: str) -> Stream:
    return Stream(CATALOG, PICKS_PREFIX + slug)


def _text(field: str, text: str | None, limit: int) -> str | None:
    text = (text or "").strip()
    if len(text) > limit:
        raise Invalid.at(field, f"longer than the limit of {limit:,} characters.")
    if text != storable(text):
        raise Invalid.at(field, "holds a NUL character or invalid Unicode.")
    return text or None


def _check_timezone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise Invalid.at("timezone", f"{name!r} is not a time zone. Use a name like Europe/Oslo.") from None


def _check_schedule(schedule: str) -> None:
    from croniter import croniter

    try:
        if len(schedule.split()) not in (1, 5):
            raise ValueError
        croniter(schedule).get_next()
    except (ValueError, KeyError, TypeError):
        raise Invalid.at(
            "schedule",
            f"{schedule!r} is not a cron schedule that fires. For 07:00 each day, write '0 7 * * *'.",
        ) from None
