"""From a feed's bytes to its title and entries."""

from headwater.errors import Invalid
from headwater.protocols.decoding import decode
from headwater.protocols.rss.addresses import reveals, without_secrets
from headwater.protocols.rss.drafts import MAX_TITLE, to_entries
from headwater.protocols.rss.json_feed import read_json_feed
from headwater.protocols.rss.xml import read_xml
from headwater.protocols.rss.xml_feed import read_xml_feed
from headwater.timeline.entry import Entry


def parse_feed(
    data: bytes, address: str, content_type: str = "", asked: str = ""
) -> tuple[str | None, list[Entry]]:
    """Raises `Invalid` or `TooLarge` rather than return a part of a damaged feed.

    `address` is where the data came from, and `asked` the address that redirected there.
    """
    text = decode(data, content_type).lstrip("\ufeff\x00 \t\r\n")
    if not text:
        raise Invalid("The reply is empty.")
    if text.startswith(("{", "[")):
        channel = read_json_feed(text)
    else:
        channel = read_xml_feed(read_xml(text, "a feed"), without_secrets(address))
    title = channel.title[:MAX_TITLE]
    return None if reveals(title, address) else title or None, to_entries(channel, address, asked or address)
