"""A `user:password@` in an address that is given as secrets, and filled in for each request."""

import re
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote, unquote

from headwater.net.client import Http, Reply
from headwater.net.urls import is_same_origin

_LOGIN = re.compile(r"([^/]*//)([^/?#]*)@")


def split_login(address: str) -> tuple[str, str]:
    """The address without its login, and the login without its percent-encoding."""
    found = _LOGIN.match(address)
    return (found[1] + address[found.end() :], unquote(found[2])) if found else (address, "")


def with_login(address: str, login: str) -> str:
    return address.replace("//", f"//{quote(login, safe=':')}@", 1) if login else address


class HttpWithLogin(Http):
    """Sends through `http`, and signs in to the server of `address`."""

    def __init__(self, http: Http, address: str, login: Callable[[], Awaitable[str]]) -> None:
        super().__init__()
        self.budget = http.budget
        self._http, self._address, self._login = http, address, login

    async def request(self, method: str, url: str, **options: Any) -> Reply:
        if is_same_origin(self._address, url) and not split_login(url)[1]:
            url = with_login(url, await self._login())
        return await self._http.request(method, url, **options)
