"""Which addresses an outbound connection may reach."""

import ipaddress
import socket
from collections.abc import Collection

from aiohttp import AddrInfoType
from yarl import URL

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_IPV4_COMPATIBLE = ipaddress.ip_network("::/96")


class PrivateAddress(OSError):
    pass


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        # These forms carry an IPv4 address, which is the one that is reached.
        if ip.ipv4_mapped or ip in _NAT64 or ip in _IPV4_COMPATIBLE:
            ip = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF)
        elif ip.sixtofour:
            ip = ip.sixtofour
        elif ip.is_site_local:
            return False
    return ip.is_global and not ip.is_multicast


def public_socket(info: AddrInfoType) -> socket.socket:
    """Checks the address as it is connected to, so IP literals and changed DNS answers meet one test."""
    family, kind, protocol, _, address = info
    if not is_public(str(address[0])):
        raise PrivateAddress("private address")
    return socket.socket(family, kind, protocol)


def is_named(url: URL, private_hosts: Collection[str]) -> bool:
    """Whether the operator named this host, as `host` or as `host:port`."""
    return url.host in private_hosts or f"{url.host}:{url.port}" in private_hosts


def host_and_port(url: str) -> str:
    """The `private_hosts` member that allows just this server."""
    parsed = URL(url)
    return f"{parsed.host}:{parsed.port}"
