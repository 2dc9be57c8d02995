"""The project's own items as streams. The pager reads them from the catalog; this only names them."""

from headwater.protocols.base import Protocol
from headwater.timeline.contract import Capabilities, Selector


class CatalogProtocol(Protocol):
    title = "Catalog"
    needs_base_url = False
    selector_help = "all, clips, or feed:<slug> for the picks of a prompt feed."
    template = "protocol: catalog\n"

    async def capabilities(self) -> Capabilities:
        return Capabilities(
            selector_mode="FREEFORM",
            selector_kinds=("CATEGORY",),
            pushdown_since=True,
            supports_newer_direction=True,
            carries_full_body=True,
            max_page_size=200,
        )

    async def selectors(self) -> list[Selector]:
        return [Selector("all", "All items"), Selector("clips", "Clips")]

    def check_selector(self, selector: str) -> str | None:
        prefix, _, slug = selector.partition(":")
        if selector in ("all", "clips") or (prefix == "feed" and slug):
            return None
        return f"Use {self.selector_help}"
