import asyncio
import gzip

import pytest
from aiohttp import web

from headwater.net.client import NetError
from headwater.net.guard import host_and_port, is_public

LOOPBACK = {"127.0.0.1"}


@pytest.fixture
async def echo(serve):
    """A server that remembers its requests, and redirects when the query says so."""

    async def start(host="127.0.0.1"):
        seen = []

        async def handler(request):
            seen.append(request)
            if "to" in request.query:
                return web.Response(
                    status=int(request.query["status"]), headers={"Location": request.query["to"]}
                )
            return web.Response(text="arrived")

        return await serve(handler, host), seen

    return start


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "10.1.2.3",
        "169.254.1.1",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "fd00::1",
        "fe80::1%eth0",
    ]
    + [f"{prefix}7f00:1" for prefix in ("::ffff:", "64:ff9b::", "::")]
    + ["2002:7f00:1::"],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


def test_addresses_that_are_public():
    assert is_public("93.184.216.34") and is_public("2606:2800:220:1::1")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
async def test_a_private_address_is_refused_before_connecting(http, echo, host):
    base, seen = await echo()
    await http.request("GET", base, private_hosts=LOOPBACK)
    with pytest.raises(NetError):
        await http.request("GET", base.replace("127.0.0.1", host))
    assert len(seen) == 1


async def test_a_redirect_cannot_leave_the_allowed_host(http, echo):
    (allowed, _), (other, seen) = await echo(), await echo("127.0.0.2")
    for private_hosts in (LOOPBACK, {host_and_port(allowed)}):
        with pytest.raises(NetError, match=r"127.0.0.2 is a private address.*allowPrivateHosts"):
            await http.request(
                "GET", allowed, params={"to": other, "status": 302}, private_hosts=private_hosts
            )
    assert not seen


async def test_credentials_and_bodies_stay_with_the_first_server(http, echo):
    (first, at_first), (other, at_other) = await echo(), await echo()
    options = {"credentials": {"X-Auth-Token": "secret"}, "private_hosts": LOOPBACK}
    for target in ("/moved", other):
        await http.request(
            "GET", first.replace("//", "//me:pw@"), params={"to": target, "status": 307}, **options
        )
    assert all(
        seen.headers["X-Auth-Token"] == "secret" and seen.headers["Authorization"] for seen in at_first
    )
    assert not {"X-Auth-Token", "Authorization"} & set(at_other[0].headers)
    with pytest.raises(NetError, match="another host"):
        await http.request(
            "POST", first, params={"to": other, "status": 307}, json={"password": "x"}, **options
        )
    assert len(at_other) == 1


@pytest.mark.parametrize(("status", "remembered"), [(301, True), (308, True), (302, False)])
async def test_only_a_permanent_redirect_is_a_move(http, echo, status, remembered):
    base, _ = await echo()
    reply = await http.request("GET", base, params={"to": "/new", "status": status}, private_hosts=LOOPBACK)
    assert (reply.body, reply.url) == (b"arrived", f"{base}/new")
    assert reply.moved_to == (f"{base}/new" if remembered else None)


async def test_hostile_replies_are_refused_by_cause(http, serve):
    bomb = gzip.compress(bytes(40 * 2**20), 1)

    async def handler(request):
        if request.path == "/bomb":
            return web.Response(body=bomb, headers={"Content-Encoding": "gzip"})
        if request.path != "/drip":
            return web.Response(
                status=302, headers={"Location": {"/loop": "/loop"}.get(request.path, "file:///x")}
            )
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b" ")
            await asyncio.sleep(0.01)

    base = await serve(handler)
    for path, cause in {"bomb": "size", "drip": "timeout", "loop": "redirects", "file": "address"}.items():
        with pytest.raises(NetError) as refusal:
            timeout = 0.2 if path == "drip" else 20
            await http.request("GET", f"{base}/{path}?key=secret", private_hosts=LOOPBACK, timeout=timeout)
        assert refusal.value.cause == cause and "secret" not in refusal.value.message


async def test_a_redirect_keeps_its_spelling_and_its_cookies_for_one_request(http, serve):
    seen, signed = [], "/a%2Fb%7E?sig=x%2Fy%3D&to=a%3Ab+c"

    async def handler(request):
        seen.append((request.raw_path, request.headers.get("Cookie")))
        if request.path != "/caf\u00e9 1":
            return web.Response()
        return web.Response(status=301, headers={"Location": signed, "Set-Cookie": "pass=a/b=; Path=/"})

    base = await serve(handler)
    own = {"cookie": "mine=1; pass=old"}
    reply = await http.request("GET", base + "/caf\u00e9 1", credentials=own, private_hosts=LOOPBACK)
    await http.request("GET", reply.moved_to, private_hosts=LOOPBACK)
    assert seen == [("/caf%C3%A9%201", "mine=1; pass=old"), (signed, "mine=1; pass=a/b="), (signed, None)]


async def test_a_cookie_does_not_follow_a_redirect_to_another_host(http, serve, echo):
    other, seen = await echo("127.0.0.2")

    async def handler(request):
        return web.Response(status=302, headers={"Location": other, "Set-Cookie": "pass=1"})

    await http.request("GET", await serve(handler), private_hosts={"127.0.0.1", "127.0.0.2"})
    assert "Cookie" not in seen[0].headers
