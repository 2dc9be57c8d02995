"""A source's content policy: what never comes through, whoever asks. A person's mutes use the same tests."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from msgspec import Struct

from headwater.timeline.entry import Entry


class Policy(Struct, frozen=True):
    hide_sensitive: bool = False
    blocked_hosts: tuple[str, ...] = ()
    blocked_authors: frozenset[str] = frozenset()
    # The policy could not be read, and a typo must not lift it, so nothing passes.
    closed: bool = False

    @classmethod
    def of(cls, hide_sensitive: bool, hosts: Iterable[str], authors: Iterable[str]) -> "Policy":
        # People paste hosts as URLs and as wildcards.
        names = (host_name(host if "//" in host else "//" + host.lstrip("*.")) for host in hosts)
        return cls(
            hide_sensitive, tuple(filter(None, names)), frozenset(filter(None, map(author_name, authors)))
        )

    def plus(self, other: "Policy") -> "Policy":
        """Hides what either of them hides."""
        return Policy(
            self.hide_sensitive or other.hide_sensitive,
            tuple(dict.fromkeys(self.blocked_hosts + other.blocked_hosts)),
            self.blocked_authors | other.blocked_authors,
            self.closed or other.closed,
        )

    def allows(self, entry: Entry) -> bool:
        if self.closed or (self.hide_sensitive and entry.extras.get("sensitive")):
            return False
        if self.blocked_authors and author_name(entry.author) in self.blocked_authors:
            return False
        return not self.blocks_host_of(entry.url)

    def blocks_host_of(self, url: str) -> bool:
        if not self.blocked_hosts:
            return False
        host = "." + host_name(url)
        return any(host.endswith("." + blocked) for blocked in self.blocked_hosts)


NO_POLICY = Policy()


def author_name(name: str | None) -> str:
    return (name or "").removeprefix("@").casefold()


def host_name(url: str) -> str:
    try:
        # The path is cut off first, so that all of a feed's links hit one entry in the cache of `urlsplit`.
        return (urlsplit("/".join(url.split("/", 3)[:3])).hostname or "").rstrip(".")
    except ValueError:
        return ""
