"""From a feed's bytes to what it says of itself, and its entries."""

from msgspec import Struct

from headwater.config.addresses import bare_address, reveals
from headwater.errors import Invalid
from headwater.protocols.decoding import decode
from headwater.protocols.rss.drafts import MAX_TITLE, public_link, to_entries
from headwater.protocols.rss.json_feed import read_json_feed
from headwater.protocols.rss.xml import read_xml
from headwater.protocols.rss.xml_feed import read_xml_feed
from headwater.timeline.entry import Entry


class About(Struct, frozen=True):
    """What a feed says of itself. None of it gives away the feed's address."""

    title: str | None = None
    site_url: str | None = None
    icon_url: str | None = None
    ttl_seconds: int = 0
    new_address: str | None = None


def parse_feed(
    data: bytes, address: str, content_type: str = "", asked: str = ""
) -> tuple[About, list[Entry]]:
    """Raises `Invalid` or `TooLarge` rather than return a part of a damaged feed.

    `address` is where the data came from, and `asked` the address that redirected there.
    """
    text = decode(data, content_type).lstrip("\ufeff\x00 \t\r\n")
    if not text:
        raise Invalid("The reply is empty.")
    if text.startswith(("{", "[")):
        channel = read_json_feed(text)
    else:
        channel = read_xml_feed(read_xml(text, "a feed"), bare_address(address))

    def discreet(text: str | None) -> str | None:
        return None if not text or reveals(text, address) or reveals(text, asked) else text

    def link(url: str) -> str | None:
        return public_link(url, channel, address, asked)

    ttl = int(channel.ttl[:9]) * 60 if channel.ttl.isdecimal() else 0
    about = About(
        discreet(channel.title[:MAX_TITLE]),
        link(channel.site),
        link(channel.icon),
        ttl,
        link(channel.new_address),
    )
    return about, to_entries(channel, address, asked or address)
