"""The article on a web page, without what surrounds it."""

from headwater.errors import Unavailable
from headwater.markup import sanitize, storable
from headwater.net.client import Reply
from headwater.protocols.decoding import decode


def extract(page: Reply) -> str:
    import trafilatura

    content_type = page.headers.get("Content-Type", "text/html")
    article = "html" in content_type.lower() and trafilatura.extract(
        storable(decode(page.body, content_type)),
        output_format="html",
        include_comments=False,
        include_formatting=True,
        include_images=True,
        include_links=True,
    )
    if not article:
        raise Unavailable("No article was found on that page. Open the page instead.")
    return sanitize(article, page.url).strip()
