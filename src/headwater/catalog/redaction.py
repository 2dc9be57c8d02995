"""Taking out of a minted item what content policy has come to block since it was written.

A paragraph or list entry goes if it links to a blocked entry or repeats its title. A digest ties each
sentence to its entries, so there that is all. In any other text nothing says what a passage was drawn from:
once one of its links is blocked, only the passages with an allowed link stay.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from lxml import html
from msgspec.structs import replace
from sqlalchemy import Connection, select

from headwater.config.project import Project
from headwater.markup import plain_text, teaser
from headwater.store.database import batches
from headwater.store.tables.catalog import items
from headwater.timeline.entry import CITED, MODEL_SUMMARY, Entry
from headwater.timeline.links import link_number
from headwater.timeline.policy import NO_POLICY

NOTICE = "Parts of this are hidden, because they may quote a site or author that is blocked."
HIDDEN_TITLE = "Hidden title"

_LAST_PASSAGE = f"<p><em>{NOTICE}</em></p>"
# A shorter title could stand in a passage by chance.
_LEAST_TITLE_LENGTH = 12
_PASSAGES = "./*[not(self::ul or self::ol or self::table)] | ./ul/li | ./ol/li | ./table//tr"


class Cited(NamedTuple):
    """An entry that a minted item draws on. It is stored with the item, since the entry may expire."""

    url: str
    title: str
    source: str
    author: str | None
    sensitive: bool

    @classmethod
    def of(cls, entry: Entry) -> "Cited":
        return cls(entry.url, entry.title, entry.source, entry.author, bool(entry.extras.get("sensitive")))


def redacted(connection: Connection, project: Project, item: Entry) -> Entry:
    """The item without what is blocked, and without its list of what it cites."""
    cited = [Cited(*fields) for fields in item.extras.get(CITED, ())]
    item = replace(item, extras={key: value for key, value in item.extras.items() if key != CITED})
    if not item.body or all(policy == NO_POLICY for policy in project.policies.values()):
        return item
    is_tied = item.kind == "digest" and bool(cited)
    body = html.fragment_fromstring(item.body, create_parent="div")
    urls = {url for url in body.xpath(".//a/@href") if not url.startswith("/")}
    if not is_tied:
        cited += _stored(connection, project.id, urls - {one.url for one in cited})
    blocked = [one for one in cited if not _allows(project, one, item)]
    bad_urls, known = {one.url for one in blocked}, urls if is_tied else {one.url for one in cited}
    names = _names(project, blocked, authors=not is_tied)
    passages = {passage: set(passage.xpath(".//a/@href")) & urls for passage in body.xpath(_PASSAGES)}
    gone = {
        passage
        for passage, links in passages.items()
        if links & bad_urls
        or (names and names.search(passage.text_content()))
        or any(_may_be_blocked(project, url, passage.text_content()) for url in links - known)
    }
    if gone and not is_tied:
        gone.update(passage for passage, links in passages.items() if not links)
    names_it = (names and names.search(item.title)) or (item.kind != "digest" and len(gone) == len(passages))
    if not (gone or names_it):
        return item
    for passage in gone:
        passage.drop_tree()
    text = "".join(html.tostring(part, encoding="unicode") for part in body if part.text_content().strip())
    return replace(
        item,
        title=HIDDEN_TITLE if names_it else item.title,
        body=text + _LAST_PASSAGE,
        summary=teaser(plain_text(text)) or NOTICE,
        extras={key: value for key, value in item.extras.items() if key != MODEL_SUMMARY},
    )


def is_redacted(item: Entry) -> bool:
    return item.origin == "minted" and (item.body or "").endswith(_LAST_PASSAGE)


def _stored(connection: Connection, project_id: int, urls: Iterable[str]) -> Iterator[Cited]:
    """The items that have these links. A link may have been percent-encoded when it was written."""
    by_link: dict[Any, str] = {
        link_number(project_id, form): url for url in urls for form in (url, unquote(url))
    }
    query = select(items.c.link, items.c.title, items.c.source, items.c.author, items.c.sensitive)
    for batch in batches(list(by_link)):
        for link, *fields in connection.execute(query.where(items.c.link.in_(batch))).all():
            yield Cited(by_link[link], *fields)


def _allows(project: Project, one: Cited, like: Entry) -> bool:
    entry = replace(like, url=one.url, author=one.author, extras={"sensitive": one.sensitive})
    return project.policies.get(one.source, NO_POLICY).allows(entry)


def _may_be_blocked(project: Project, url: str, passage: str) -> bool:
    """For a link whose author is unknown. An old digest's line ends with its subscription's title."""
    stream = passage.rpartition(" · ")[2].strip()
    sources = {one.source for one in project.subscriptions.values() if one.title == stream}
    policies = (project.policies.get(source, NO_POLICY) for source in sources or project.policies)
    return any(one.closed or one.blocked_authors or one.blocks_host_of(url) for one in policies)


def _names(project: Project, blocked: Collection[Cited], *, authors: bool) -> re.Pattern[str] | None:
    """What no passage may spell out."""
    words = {one.title for one in blocked if len(one.title) >= _LEAST_TITLE_LENGTH or not one.url}
    for policy in project.policies.values():
        words.update(policy.blocked_hosts, policy.blocked_authors if authors else ())
    either = "|".join(map(re.escape, sorted(filter(None, words))))
    return re.compile(rf"(?<![\w-])(?:{either})(?![\w-])", re.I) if either else None
