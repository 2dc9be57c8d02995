"""Sources as they are shown to people and models. Nothing here holds a credential."""

import asyncio
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from headwater import clock
from headwater.config.cascade import BUILT_IN
from headwater.config.documents import Document
from headwater.protocols.base import LiveProtocol
from headwater.protocols.synced import SyncedProtocol
from headwater.sources.source import Source
from headwater.timeline.contract import Capabilities, Fetch, Selector, SourceError

DESCRIBE_SECONDS = 4.0


class Description(Struct, frozen=True, kw_only=True, rename="camel"):
    id: str
    title: str
    protocol: str
    level: Literal["project", "installation", "built-in"]
    # A file within the home, `database` or `built-in`.
    location: str
    base_url: str = ""
    enabled: bool = False
    synced: bool = False
    has_credential: bool = False
    reader_identity: Literal["none", "pseudonym"] = "none"
    capabilities: Capabilities | None = None
    selectors: tuple[Selector, ...] = ()
    selector_help: str = ""
    # Why it cannot be used now.
    error: str | None = None
    warnings: tuple[str, ...] = ()


class Health(Struct, frozen=True, kw_only=True, rename="camel"):
    """How a live or broken source stands, as this process has seen it."""

    id: str
    title: str
    enabled: bool = True
    last_success: datetime | None = None
    error: str | None = None
    next_try: datetime | None = None


class SourceCheck(Struct, frozen=True):
    id: str
    ok: bool
    message: str
    warnings: tuple[str, ...] = ()


def of_document(document: Document, error: str | None = None) -> Description:
    outer: Literal["installation", "built-in"] = (
        "built-in" if document.location == BUILT_IN else "installation"
    )
    protocol = document.fields.get("protocol")
    return Description(
        id=document.id,
        title=document.id,
        protocol=protocol[:40] if isinstance(protocol, str) else "",
        level=outer if document.level is None else "project",
        location=document.location,
        error=error,
    )


async def describe(source: Source, ask: bool) -> Description:
    known = replace(
        of_document(source.checked.document),
        title=source.title,
        base_url=source.base_url,
        enabled=source.enabled,
        synced=isinstance(source.protocol, SyncedProtocol),
        has_credential=bool(source.checked.fields.api_key),
        reader_identity="pseudonym" if source.sends_reader else "none",
        selector_help=source.protocol.selector_help,
        warnings=tuple(source.checked.warnings),
    )
    if not source.enabled:
        return known
    try:
        await source.credential()
        if ask:
            async with asyncio.timeout(DESCRIBE_SECONDS):
                known = replace(known, capabilities=await source.capabilities())
                if known.capabilities and known.capabilities.selector_mode != "NONE":
                    known = replace(known, selectors=tuple(await source.selectors()))
        source.cooldown.check()
    except SourceError as error:
        return replace(known, error=error.message)
    except TimeoutError:
        return replace(known, error=f"{source.id} did not answer within {DESCRIBE_SECONDS:g} s.")
    return known


def health(source: Source) -> Health:
    error, until = source.cooldown.trouble() or (None, 0)
    succeeded_at = source.cooldown.succeeded_at
    return Health(
        id=source.id,
        title=source.title,
        enabled=source.enabled,
        last_success=clock.from_micros(succeeded_at) if succeeded_at else None,
        error=error,
        next_try=clock.from_micros(until) if until > clock.now() else None,
    )


async def try_out(source: Source, selector: str | None) -> str:
    """Reads from the source as a page would, and says how that went. A failure is a `SourceError`."""
    source.forget()
    await source.credential()
    mode = (await source.capabilities()).selector_mode
    if selector is None:
        offered = [] if mode == "NONE" else await source.selectors()
        selector = offered[0].value if offered else ""
        if mode == "FREEFORM" and not offered:
            return (
                f"The document is valid. To try a stream, name its selector. {source.protocol.selector_help}"
            )
    if problem := await source.check_selector(selector):
        raise SourceError(problem, "INVALID_SELECTOR")
    if isinstance(source.protocol, LiveProtocol):
        count = len((await source.fetch(Fetch(selector=selector, limit=1))).entries)
        return f"{source.id}:{selector} answers{'' if count else ', and is empty'}."
    if isinstance(source.protocol, SyncedProtocol):
        snapshot = await source.protocol.poll(selector, {})
        count = len(snapshot.present or snapshot.entries or ())
        return f"It answers. Entries: {count}. {snapshot.warning or ''}".strip()
    return "The document is valid."
