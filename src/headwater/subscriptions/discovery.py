"""What a pasted address, handle or hashtag means, and whether the project has it already."""

import re
from contextlib import suppress

from msgspec import Struct

from headwater.access.grant import Grant
from headwater.access.logins import Login
from headwater.config import addresses
from headwater.config.feed import RSS
from headwater.config.project import Project
from headwater.config.service import Config
from headwater.config.subscription import Subscription
from headwater.errors import Invalid
from headwater.net.urls import is_same_origin
from headwater.sources.service import Sources
from headwater.sources.sync.poller import signed_in
from headwater.timeline.contract import SourceError
from headwater.timeline.entry import Stream
from headwater.timeline.links import normalised

_HOST = r"[a-z0-9-]+(?:\.[a-z0-9-]+)+"
_GUESSES = [
    (re.compile(pattern, re.I), source, selector)
    for pattern, source, selector in (
        (r"#(\w+)", "mastodon-social", r"hashtag:\1"),
        (rf"@?([\w.-]+@{_HOST})", "mastodon-social", r"account:\1"),
        (r"(?:https://)?bsky\.app/profile/([\w.:-]+)/?", "bluesky", r"author:\1"),
        (rf"@({_HOST})", "bluesky", r"author:\1"),
        (r"([a-z0-9-]+\.bsky\.social|did:(?:plc|web):[\w.-]+)", "bluesky", r"author:\1"),
    )
]
_NO_LOGIN = Login()


class Discovered(Struct, frozen=True):
    # What to follow. It names the subscription that the project has for it, if there is one.
    stream: Stream
    title: str
    # That subscription, if `/all` holds it.
    followed: Subscription | None


class Discovery:
    def __init__(self, config: Config, sources: Sources) -> None:
        self._config, self._sources = config, sources

    async def find(
        self, grant: Grant, pasted: str, login: Login = _NO_LOGIN, source: str | None = None
    ) -> list[Discovered]:
        """The likeliest first, and never none. With a login, only those that may be sent it."""
        grant.require("feeds:write")
        project, has_login = await self._config.of(grant.project_id), login.checked() != _NO_LOGIN
        if source is None and (guess := guess_stream(pasted)):
            if has_login:
                raise Invalid("A handle or a hashtag needs no password.", field="address")
            return [_candidate(project, guess, "")]
        source = source or RSS
        typed = _candidate(project, Stream(source, addresses.complete(pasted)), "")
        if typed.followed and not has_login:
            return [typed]
        protocol = await self._sources.synced_protocol(project.id, source)
        # A whole address is never tried again without TLS, which would give the login away.
        whole = addresses.complete(pasted)
        if has_login and (problem := addresses.problem(whole)):
            raise Invalid(problem, field="address")
        address, extra = signed_in(whole, whole, login) if has_login else (pasted, {})
        found = []
        for selector, title in await protocol.discover(address, **extra):
            if has_login and not is_same_origin(address, selector):
                continue
            bare = addresses.without_login(selector) if login.username or login.password else selector
            # An address that is known as it was typed may bring a new password, so it stays as it is.
            if not project.find(stream := Stream(source, bare)):
                known = _alike(project, stream)
                if not known and any(one.has_address for one in project.subscriptions.values()):
                    with suppress(SourceError):
                        known = _alike(project, Stream(source, await protocol.leads_to(selector, **extra)))
                stream = known.stream if known else stream
            # A redirect can lead to a subscription on another server.
            if not has_login or is_same_origin(address, stream.selector):
                found.append(_candidate(project, stream, title))
        if not found:
            raise Invalid(
                "This site's feed is on another server, which was not sent your password. "
                "Paste the feed's own address.",
                field="address",
            )
        return list({one.stream: one for one in found}.values())


def guess_stream(text: str) -> Stream | None:
    """The stream that a pasted handle or hashtag means."""
    for pattern, source, selector in _GUESSES:
        if match := pattern.fullmatch(text.strip()):
            return Stream(source, match.expand(selector))
    return None


def _candidate(project: Project, stream: Stream, title: str) -> Discovered:
    known = project.find(stream)
    if not known and "://" not in stream.selector:
        # Handles and hashtags are the same in any case.
        alike = (one for one in project.subscriptions.values() if one.kind == "live" and not one.erased)
        known = next((one for one in alike if str(one.stream).casefold() == str(stream).casefold()), None)
        stream = known.stream if known else stream
    return Discovered(stream, title, known if known and known.id in project.all.subscription_ids else None)


def _alike(project: Project, stream: Stream) -> Subscription | None:
    """The subscription at this address, or one in use that differs only in scheme, `www` or a last slash."""
    wanted, used = normalised(stream.selector), (project.subscriptions[id] for id in project.holders)
    alike = (
        one
        for one in used
        if one.has_address
        and one.source == stream.source
        and wanted in (normalised(one.selector), normalised(one.address))
    )
    return project.find(stream) or next(alike, None)
