"""A source's content policy: what never comes through, whoever asks."""

from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from msgspec import Struct

from headwater.timeline.entry import Entry


class Policy(Struct, frozen=True):
    hide_sensitive: bool = False
    blocked_hosts: tuple[str, ...] = ()
    blocked_authors: frozenset[str] = frozenset()

    @classmethod
    def of(cls, hide_sensitive: bool, hosts: Iterable[str], authors: Iterable[str]) -> "Policy":
        # People paste hosts as URLs and as wildcards.
        names = (_host(host if "//" in host else "//" + host.lstrip("*.")) for host in hosts)
        return cls(hide_sensitive, tuple(filter(None, names)), frozenset(map(_author, authors)))

    def allows(self, entry: Entry) -> bool:
        if self.hide_sensitive and entry.extras.get("sensitive"):
            return False
        if self.blocked_authors and entry.author and _author(entry.author) in self.blocked_authors:
            return False
        if self.blocked_hosts:
            host = "." + _host(entry.url)
            return not any(host.endswith("." + blocked) for blocked in self.blocked_hosts)
        return True


# By source id. A source that is not named has no policy.
Policies = Mapping[str, Policy]


def _author(name: str) -> str:
    return name.removeprefix("@").casefold()


def _host(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        return ""
