"""The short plain text that stands for an entry when a model embeds or judges it."""

from headwater.markup import plain_text, teaser
from headwater.timeline.entry import Entry

LEAD_LENGTH = 400
_TITLE_LENGTH = 200


def text_of(entry: Entry, limit: int) -> str:
    """The start of its summary and its body on one line, without the title."""
    summary = " ".join((entry.summary or "")[:limit].split())
    if not entry.body or len(summary) == limit:
        return summary
    # The slice is generous because tags take up much of the HTML.
    body = " ".join(plain_text(entry.body[: 2000 + 4 * limit]).split())
    return (body if body.startswith(summary.rstrip("…")) else f"{summary} {body}".strip())[:limit]


def title_and_start(entry: Entry) -> tuple[str, str]:
    title = teaser(" ".join(entry.title.split()), _TITLE_LENGTH)
    start = teaser(text_of(entry, LEAD_LENGTH + 1), LEAD_LENGTH)
    # A post's title is only the start of its text.
    if start.startswith(title.rstrip("…")):
        return start, ""
    # Capitals cost several tokens a word, and a small model reads them badly.
    return title.capitalize() if title.isupper() else title, start


def lead_of(entry: Entry) -> str:
    title, start = title_and_start(entry)
    return f"{title}{'' if title[-1] in '.?!:' else '.'} {start}" if start else title
