"""Longer explanations, read on demand so that every request need not carry them."""

from importlib.resources import files
from typing import Annotated, Literal

from msgspec import Meta, Struct

from headwater.tools.results import Offset, passage
from headwater.tools.tool import Fields, Invocation, Tool

Manual = Literal["reading", "sources", "feeds", "digests", "mastodon"]


class ManualRead(Struct, frozen=True):
    name: Annotated[Manual, Meta(description="The topic.")]
    offset: Offset = 0


async def manual_read(call: Invocation, given: ManualRead) -> Fields:
    text = (files("headwater.tools") / "manual" / f"{given.name}.md").read_text("utf-8")
    return passage({"name": given.name}, text, call.room(), given.offset)


MANUAL_READ = Tool(
    "manual_read",
    "feeds:read",
    "A short manual. Read it before saying that something cannot be followed or set up.",
    ManualRead,
    manual_read,
)
