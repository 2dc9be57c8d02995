"""URLs as they go on the wire, and which of them may share a secret."""

from urllib.parse import quote, urljoin, urlsplit

from yarl import URL

# These may stand in a path or query as they are. With `%` among them, existing escapes are kept.
_AS_WRITTEN = "%/?:@!$&'()*+,;=[]"


def parse(url: str, base: URL | None = None) -> URL | None:
    """None unless it is an http or https URL.

    The path and query keep their spelling: yarl would decode `%2F`, which breaks a signed address.
    """
    try:
        whole = urljoin(str(base), url) if base else url
        server, parts = URL(whole), urlsplit(whole)
        if not (server.scheme in ("http", "https") and server.host and server.port):
            return None
        path, query = (quote(part, _AS_WRITTEN, errors="surrogateescape") for part in parts[2:4])
    except ValueError:
        return None
    return URL(f"{server.with_path('')}{path}{query and '?'}{query}", encoded=True)


def is_same_origin(first: URL | str, other: URL | str) -> bool:
    """Whether what is meant for `first` may go to `other`. A step from http up to https counts."""
    one, two = (parse(url) if isinstance(url, str) else url for url in (first, other))
    if one is None or two is None or one.host != two.host:
        return False
    upgraded = (one.port, two.scheme, two.port) == (80, "https", 443)
    return upgraded or (one.scheme, one.port) == (two.scheme, two.port)
