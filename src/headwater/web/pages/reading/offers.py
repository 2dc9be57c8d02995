"""What the editor offers, as each source's capabilities declare it: streams to add, and facets."""

from dataclasses import dataclass, field

from headwater.access.grant import Grant
from headwater.app import App
from headwater.config.feed import ALL, Feed
from headwater.config.project import Project
from headwater.errors import HeadwaterError, Invalid
from headwater.protocols.catalog import CatalogProtocol
from headwater.protocols.synced import SyncedProtocol
from headwater.subscriptions.discovery import guess_stream
from headwater.timeline.contract import Facet, FacetValue, SelectorMode, SourceError
from headwater.timeline.entry import Stream
from headwater.timeline.filter import split_terms
from headwater.web.pages.reading.draft import Draft
from headwater.web.pages.words import natural

# It stands where a source's id does, and no id has a slash.
_FOLLOWED = "/all"
_MAX_DEPTH = 12
_KINDS = {"HASHTAG": "hashtag", "ACCOUNT": "account", "PUBLIC": "public timeline", "CATEGORY": "category"}


@dataclass
class Offer:
    mode: SelectorMode = "NONE"
    label: str = ""
    help: str = ""
    choices: list[tuple[Stream, str]] = field(default_factory=list)
    problem: str | None = None


@dataclass
class Node:
    # As `Draft.opened` names it.
    name: str
    value: FacetValue
    chosen: bool
    opens: bool
    # None while it is closed.
    children: list["Node"] | None = None
    problem: str | None = None


@dataclass
class Tree:
    source: str
    key: str
    label: str
    nodes: list[Node] = field(default_factory=list)
    problem: str | None = None


def feeds_to_include(project: Project, feed: Feed | None, draft: Draft) -> list[tuple[str, str]]:
    """Leaves out those that the feed includes, and those that read it, which would make a cycle."""
    readers = [feed] if feed else []
    for one in readers:
        readers += [other for other in project.including(one) if other not in readers]
    left_out = {*draft.definition.includes, *(one.slug for one in readers)}
    return [
        (other.slug, f"The picks of {other.title}" if other.mode else other.title)
        for other in sorted(project.feeds.values(), key=lambda one: (one.slug != ALL, natural(one.title)))
        if other.slug not in left_out
    ]


async def offer_of(app: App, grant: Grant, draft: Draft) -> Offer | None:
    if draft.source == _FOLLOWED:
        held = set(draft.definition.streams)
        followed = sorted(await app.subscriptions.in_use(grant), key=lambda one: natural(one.title))
        return Offer("ENUMERABLE", choices=[(s.stream, s.title) for s in followed if s.stream not in held])
    if not (source := (await app.sources.of(grant.project_id)).get(draft.source)):
        return None
    try:
        capabilities = await source.capabilities()
        listed = [(Stream(source.id, each.value), each.label) for each in await source.selectors()]
    except SourceError as error:
        return Offer(problem=error.message)
    mode = capabilities.selector_mode
    if mode == "NONE":
        listed = [(Stream(source.id), source.title)]
    if isinstance(source.protocol, CatalogProtocol):
        mode = "ENUMERABLE"
    kinds = " or ".join(_KINDS[kind] for kind in capabilities.selector_kinds)
    label = "Address of a site or a feed" if isinstance(source.protocol, SyncedProtocol) else kinds or "Name"
    choices = [(stream, name) for stream, name in listed if stream not in draft.definition.streams]
    return Offer(mode, label.capitalize(), source.protocol.selector_help, choices)


async def typed_stream(app: App, grant: Grant, source_id: str, selector: str) -> Stream:
    """The stream that a typed selector names, checked. A site's address gives its feed, `#tag` a hashtag."""
    try:
        source = await app.sources.get(grant.project_id, source_id)
        if isinstance(source.protocol, SyncedProtocol):
            selector = (await app.discovery.find(grant, selector, source=source_id))[0].stream.selector
        elif (guess := guess_stream(selector)) and await source.check_selector(selector):
            selector = guess.selector
        problem = await source.check_selector(selector)
    except HeadwaterError as error:
        problem = error.message
    if problem:
        raise Invalid(problem, field="selector")
    return Stream(source_id, selector)


async def facets_of(app: App, grant: Grant, draft: Draft) -> tuple[list[Tree], list[str]]:
    """A tree for each facet of the draft's sources, and the chosen values that no open level shows."""
    given = draft.definition.filter.facets or {}
    chosen = {f"{key}={value}" for key, values in given.items() for value in split_terms(values)}
    shown: set[str] = set()

    async def level(source: str, facet: Facet, parent: str | None, depth: int) -> list[Node]:
        values = await app.sources.facet_values(grant, source, facet.key, parent)
        parents = {value.parent_id for value in facet.values}
        nodes = []
        for value in values:
            choice = f"{facet.key}={value.id}"
            opens = (facet.lazy_children and facet.hierarchical) or value.id in parents
            node = Node(f"{source}:{facet.key}:{value.id}", value, choice in chosen, opens)
            shown.add(choice)
            if node.name in draft.opened and depth < _MAX_DEPTH:
                try:
                    node.children = await level(source, facet, value.id, depth + 1)
                except HeadwaterError as error:
                    node.children, node.problem = [], error.message
            nodes.append(node)
        return nodes

    sources, trees = await app.sources.of(grant.project_id), []
    for id in sorted({stream.source for stream in draft.definition.streams} & sources.keys()):
        try:
            for facet in (await sources[id].capabilities()).facets if sources[id].enabled else ():
                trees.append(Tree(sources[id].title, facet.key, facet.label, await level(id, facet, None, 0)))
        except HeadwaterError as error:
            trees.append(Tree(sources[id].title, "", "Topics", problem=error.message))
    return trees, sorted(chosen - shown)
