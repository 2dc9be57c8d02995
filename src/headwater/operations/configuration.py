"""Mistakes in the settings that a server would otherwise pass over in silence."""

import ipaddress
import re

from headwater.errors import Invalid
from headwater.operations.logs import log_level
from headwater.settings import Settings


def check_settings(settings: Settings) -> None:
    log_level(settings)
    if settings.public_url and not re.fullmatch(r"https?://[^\s/?#]+/*", settings.public_url):
        raise Invalid("HEADWATER_PUBLIC_URL must look like https://feeds.example.org, without a path.")
    if settings.trusted_proxies == "*":
        return
    for proxy in filter(None, map(str.strip, settings.trusted_proxies.split(","))):
        try:
            ipaddress.ip_network(proxy)
        except ValueError:
            raise Invalid(
                f"HEADWATER_TRUSTED_PROXIES: {proxy!r} is not an address such as 127.0.0.1 "
                "or a network such as 172.16.0.0/12."
            ) from None
