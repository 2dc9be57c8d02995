"""Calls for what the caller's person does not want to see."""

from msgspec import Struct

from headwater.access.grant import Grant
from headwater.app import App
from headwater.feeds.mutes import Mute, NewMute
from headwater.web.api.calls import Calls

call = Calls("Mutes")


class MuteList(Struct):
    mutes: list[Mute]


@call("GET", "mutes", "feeds:read")
async def list_mutes(app: App, grant: Grant) -> MuteList:
    """Each with how many items it hid in the last 30 days. `GET items?muted=<id>` lists them."""
    return MuteList(await app.mutes.of(grant))


@call("POST", "mutes", "feeds:read", status=201)
async def add_mute(app: App, grant: Grant, body: NewMute) -> Mute:
    """Hides words, an author, a host or a prompt feed's picks from the caller's person, everywhere."""
    return await app.mutes.add(grant, body)


@call("DELETE", "mutes/{id}", "feeds:read")
async def remove_mute(app: App, grant: Grant, id: str) -> None:
    """What it hid shows again."""
    await app.mutes.remove(grant, id)
