"""The installed protocols. Each is imported when a document first names it."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

import msgspec

from headwater.errors import Invalid
from headwater.protocols.base import Protocol

GROUP = "headwater.protocols"


def protocol_names() -> list[str]:
    return sorted(_entry_points())


def load_protocol(name: str) -> type[Protocol]:
    point = _entry_points().get(name)
    if point is None:
        raise Invalid.at("protocol", f"{name[:40]!r} is not one of {', '.join(protocol_names())}")
    try:
        protocol = point.load()
        if not issubclass(protocol, Protocol):
            raise TypeError(f"{point.value} is not a Protocol")
        # A broken plugin fails here, alone, rather than wherever sources are listed.
        protocol.title, protocol.template, protocol.Options.__struct_fields__  # noqa: B018
        msgspec.json.Decoder(protocol.Options)
    except (Exception, SystemExit) as error:
        raise Invalid.at(
            "protocol", f"the plugin for {name} does not load ({type(error).__name__}: {error}); reinstall it"
        ) from None
    loaded: type[Protocol] = protocol
    return loaded


def rescan() -> None:
    """Finds plugins that were installed since the last look."""
    _entry_points.cache_clear()


@cache
def _entry_points() -> dict[str, EntryPoint]:
    # Ours come last, so that a plugin cannot take a built-in's name and with it the credentials.
    found = sorted(entry_points(group=GROUP), key=lambda point: point.module.startswith("headwater."))
    return {point.name: point for point in found}
