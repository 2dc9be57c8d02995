"""Feed addresses: as people paste them, and kept out of what others can see."""

import re
from urllib.parse import unquote, urlsplit

MAX_ADDRESS_BYTES = 2048


def complete(pasted: str) -> str:
    """An http(s) URL for `example.org`, `feed://example.org` and `feed:https://example.org`."""
    address = pasted.strip().strip("<>")
    address = re.sub(r"^(?:feed|rss|view-source):(?://)?(?=https?://)", "", address, flags=re.I)
    address = re.sub(r"^(?:feed|rss|itpc|pcast)://", "http://", address, flags=re.I)
    if re.match(r"(?://)?[\w.-]+(?::\d+)?(?:[/?#]|$)", address):
        return "https://" + address.removeprefix("//")
    return address


def problem(address: str) -> str | None:
    if len(address.encode(errors="replace")) > MAX_ADDRESS_BYTES:
        return f"The address is longer than {MAX_ADDRESS_BYTES:,} bytes, the limit."
    if not address.isprintable() or not host_of(address):
        return "The address must be an http or https URL, such as https://example.org/feed.xml."
    return None


def host_of(address: str) -> str:
    """The host with its port if one is given, and never the user or password. Empty for a bad address."""
    try:
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and " " not in parts.hostname:
            return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
    except ValueError:
        pass
    return ""


def without_secrets(address: str) -> str:
    """Without user, password and query: what relative links are resolved against."""
    parts = urlsplit(address)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def reveals(text: str, address: str) -> bool:
    """Whether `text` holds more of the address than its host."""
    if not (host := host_of(address)):
        return False
    parts, text = urlsplit(address), unquote(text).lower()
    path = parts.path.rstrip("/")
    telling = [
        path and host.removeprefix("www.") + path,
        parts.password,
        len(parts.query) > 7 and parts.query,
    ]
    # What looks like a token gives the address away on its own.
    telling += re.findall(r"(?=[\w-]*\d)[\w-]{16,}", f"{path} {parts.query} {parts.username}")
    return address.lower() in text or any(part and unquote(str(part)).lower() in text for part in telling)


def with_login_of(address: str, moved_to: str) -> str:
    """A redirect drops `user:password@`, which the same host still needs and no other may get."""
    old, new = urlsplit(address), urlsplit(moved_to)
    if (
        "@" in old.netloc
        and "@" not in new.netloc
        and host_of(address) == host_of(moved_to)
        and new.scheme in (old.scheme, "https")
    ):
        return new._replace(netloc=f"{old.netloc.rpartition('@')[0]}@{new.netloc}").geturl()
    return moved_to
