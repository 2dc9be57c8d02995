"""Feed addresses: as people paste them, and kept out of what others can see."""

import re
from functools import lru_cache
from itertools import filterfalse
from urllib.parse import quote, unquote, urlsplit

MAX_ADDRESS_BYTES = 2048
SHORTEST_SECRET = 6
_CREDENTIAL = re.compile(
    "token|key(?!word)|secret|auth(?!or(?!i[sz]))|pass|pwd|(?<!de)sig|(?<!zip)(?<!post)(?<!country)code"
    "|session|access|private|hash(?!tag)|^[kt]$",
    re.I,
)
# Here a path holds only public names and ids, however random they look. Any key is in the query.
_PUBLIC_PATH = re.compile(
    r"(?:www\.|old\.)?(?:(?:github|gitlab|reddit|medium)\.com|codeberg\.org|omnycontent\.com/d/playlist"
    r"|feeds\.acast\.com/public)/"
)
_YOUTUBE_CHANNEL = re.compile(r"channel_id=UC[\w-]{22}")
_USUAL_NAME = re.compile(
    r"(?:(?:web)?log|blog|news|post|article|note|entries|journal|podcast|episode|comment|release|update|doc"
    r"|feed|rss2?|atom|xml|index|all|api|tag|categor(?:y|ies)|archive|static|public|en|de|fr|es|v\d|20\d\d)s?"
    r"(?:\.(?:xml|rss|atom|rdf|json|php|html))?",
    re.I,
)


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


def bare_address(address: str) -> str:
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


# Each new configuration asks again about every address.
@lru_cache(maxsize=20_000)
def secrets_of(address: str) -> frozenset[str]:
    """The address, and those of its parts that may be what keeps it private, in each spelling of a link.

    One with a slash is the start of an address, and is a secret only where no longer path follows.
    """
    if not (host := host_of(address)):
        return frozenset()
    parts = urlsplit(address)
    pieces = () if _PUBLIC_PATH.match(host + parts.path) else re.split(r"[/.;]", parts.path)
    found = set(filter(_looks_random, pieces))
    for pair in filterfalse(_YOUTUBE_CHANNEL.fullmatch, re.split("[&;]", parts.query)):
        name, _, value = pair.partition("=")
        is_key = bool(value and _CREDENTIAL.search(name))
        if _looks_random(value or name) or (is_key and len(value) >= SHORTEST_SECRET):
            found.add(value or name)
        # A short `t=all` is no key, and would be found in `sort=all`.
        elif is_key and len(name) > 1:
            found.add(pair)
    if _looks_random(parts.username or ""):
        found.add(parts.username or "")
    if parts.query:
        found.add(f"{parts.path or '/'}?{parts.query}")
    elif path := parts.path.rstrip("/"):
        found.add(host.removeprefix("www.") + path)
    return frozenset(
        spelling
        for part in found
        for spelling in (part, unquote(part), quote(unquote(part), safe=""), part.replace("&", "&amp;"))
    )


def private_folder(address: str, site: str) -> str | None:
    """The start of the address, up to the first name in its path that may be a key.

    A relative link passes that name on. It is no key if it is a usual word, or if `site`, which the feed
    states as its home page, has it too.
    """
    parts, known = urlsplit(address), urlsplit(site).path.split("/") if not reveals(site, address) else []
    names = parts.path.split("/")
    for count, name in enumerate(names, 1):
        if name and name not in known and not _USUAL_NAME.fullmatch(name):
            return parts.netloc.rpartition("@")[2] + "/".join(names[:count])
    return None


def split_password(address: str) -> tuple[str, tuple[str, str] | None]:
    """The address without its password, and the user name and password if it had one."""
    if "@" not in address or not host_of(address) or (parts := urlsplit(address)).password is None:
        return address, None
    login = parts.netloc.rpartition("@")[0]
    bare = address.replace(f"{login}@", f"{parts.username}@", 1)
    return bare, (unquote(parts.username or ""), unquote(parts.password))


def without_login(address: str) -> str:
    parts = urlsplit(address)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def with_password(address: str, username: str, password: str) -> str:
    parts = urlsplit(address)
    login = f"{quote(username, safe='')}:{quote(password, safe='')}"
    return parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()


def _looks_random(text: str) -> bool:
    """A name or a slug, which a public feed's links rightly repeat, is words and perhaps a number."""
    if len(text) >= SHORTEST_SECRET and re.search("secret|token|passw", text, re.I):
        return text.lower().rstrip("s") not in ("secret", "token", "password")
    if re.fullmatch(r"\d{12,}|[0-9a-f]{16,}|[a-zA-Z0-9]{24,}", text):
        return True
    digits_between_letters = len(re.findall(r"(?<=[a-zA-Z])\d+(?=[a-zA-Z])", text))
    changes_of_case = len(re.findall("[a-z][A-Z]", text))
    return len(text) >= 8 and (digits_between_letters >= 2 or digits_between_letters + changes_of_case >= 4)


def is_same_server(address: str, moved_to: str) -> bool:
    """Whether the login for `address` may go to where it has moved."""
    is_as_safe = urlsplit(moved_to).scheme in (urlsplit(address).scheme, "https")
    return is_as_safe and host_of(address) == host_of(moved_to)


def with_login_of(address: str, moved_to: str) -> str:
    """A redirect drops `user:password@`, which the same host still needs and no other may get."""
    old, new = urlsplit(address), urlsplit(moved_to)
    if "@" in old.netloc and "@" not in new.netloc and is_same_server(address, moved_to):
        return new._replace(netloc=f"{old.netloc.rpartition('@')[0]}@{new.netloc}").geturl()
    return moved_to
