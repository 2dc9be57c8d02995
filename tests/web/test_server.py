import asyncio
import logging

from msgspec.structs import replace

from headwater.app import open_app
from headwater.errors import Unavailable
from headwater.web.connection import MAX_HEAD_BYTES
from headwater.web.routing import MAX_BODY_BYTES
from tests.support.people import member
from tests.support.server import running, sign_in

PROXIED = {"X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.7", "Host": "feeds.example"}


async def test_every_answer_has_the_security_headers(client):
    for path, status in (("/up", 200), ("/api/v1/absent", 404), ("/-/sign-in", 200), ("/no/such/page", 404)):
        reply = await client.get(path)
        assert reply.status == status
        (policy,) = reply.headers.getall("Content-Security-Policy")
        assert policy.startswith("default-src 'none'") and "frame-ancestors 'none'" in policy
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
        assert reply.headers["Referrer-Policy"] == "same-origin"
        assert "Server" not in reply.headers and "Strict-Transport-Security" not in reply.headers


async def test_without_a_credential_a_program_is_challenged_and_a_browser_sent_to_sign_in(client):
    for token in (None, "hwt_unknown", "é"):
        reply = await client.get("/api/v1/feeds", token=token)
        assert (reply.status, reply.headers["WWW-Authenticate"][:6]) == (401, "Bearer")
    reply = await client.get("/news?cursor=1", token=None, headers={"Accept": "text/html"})
    assert (reply.status, reply.headers["Location"]) == (303, "/-/sign-in?next=%2Fnews%3Fcursor%3D1")
    assert (
        await client.get("/api/v1/feeds", headers={"Authorization": f"bearer  {client.token}"})
    ).status == 200


async def test_a_wrong_method_is_told_the_right_ones(client):
    for method, path, allow in (
        ("PATCH", "/api/v1/feeds/x", "DELETE, GET, HEAD, PUT"),
        ("PUT", "/up", "GET, HEAD"),
    ):
        reply = await client.request(method, path)
        assert (reply.status, reply.json()["status"], reply.headers["Allow"]) == (405, 405, allow)


async def test_a_write_from_another_site_is_refused(app, client):
    session = await sign_in(app)
    for headers, status in (
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Origin": client.base}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "https://other.example", "Authorization": "Basic eDp5"}, 403),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": client.base}, 200),
        ({"Origin": "https://feeds.example", **PROXIED}, 200),
    ):
        reply = await client.put("/api/v1/feeds/news", {}, session=session, headers=headers)
        assert reply.status == status, headers
    assert (
        await client.post("/-/sign-in", token=None, headers={"Sec-Fetch-Site": "cross-site"})
    ).status == 403


async def test_behind_a_tls_proxy(app, grant, client):
    await app.access.users.add(grant, "ada", "correct horse", "reader")
    form = {"name": "ada", "password": "correct horse"}
    plain = (await client.post("/-/sign-in", token=None, data=form)).headers["Set-Cookie"]
    assert "HttpOnly" in plain and "SameSite=lax" in plain and "Secure" not in plain
    proxied = await client.post("/-/sign-in", token=None, data=form, headers=PROXIED)
    assert "Secure" in proxied.headers["Set-Cookie"] and "Strict-Transport-Security" in proxied.headers
    await client.put("/api/v1/feeds/news", {})
    key = await client.post("/api/v1/feeds/news/keys", headers=PROXIED)
    assert key.json()["atomUrl"].startswith("https://feeds.example/news.atom?key=")
    assert (await client.get("/api/v1/openapi.json", headers=PROXIED)).headers["Content-Encoding"] == "gzip"


async def test_only_a_trusted_proxy_is_believed_and_the_public_url_is_our_origin(settings):
    settings = replace(settings, trusted_proxies="192.0.2.1", public_url="https://feeds.example/")
    async with open_app(settings) as app, running(app) as client:
        assert "Strict-Transport-Security" not in (await client.get("/up", headers=PROXIED)).headers
        headers = {"Origin": "https://feeds.example"}
        assert (
            await client.put("/api/v1/feeds/news", {}, session=await sign_in(app), headers=headers)
        ).status == 200


async def test_a_body_past_the_limit_is_refused_whether_or_not_it_declares_its_length(client):
    async def chunks():
        for _ in range(3):
            yield b" " * (MAX_BODY_BYTES // 2)

    for body in ({"data": chunks()}, {"headers": {"Content-Length": str(10**12)}}):
        reply = await client.post("/api/v1/page", **body)
        assert reply.status == 413 and "limit of 2 MB" in reply.json()["detail"]


async def test_headers_without_end_are_refused(client):
    reader, writer = await asyncio.open_connection("127.0.0.1", int(client.base.rpartition(":")[2]))
    writer.write(b"GET /up HTTP/1.1\r\nX: ".ljust(MAX_HEAD_BYTES + 1, b"x"))
    answer = await asyncio.wait_for(reader.read(), 30)
    writer.close()
    assert answer.startswith(b"HTTP/1.1 400") and b"limit of 64 KB" in answer


async def test_calls_past_the_limit_are_told_when_to_return(settings):
    async with open_app(replace(settings, calls_per_minute=2)) as app, running(app) as client:
        replies = [await client.get("/api/v1/feeds") for _ in range(3)]
    assert [reply.status for reply in replies] == [200, 200, 429]
    assert 0 < int(replies[2].headers["Retry-After"]) <= 60


async def test_a_failure_tells_the_caller_nothing_of_the_inside(app, client, monkeypatch):
    def fails(error):
        async def call(*arguments):
            raise error

        return call

    monkeypatch.setattr(app.feeds, "list", fails(RuntimeError("hunter2")))
    crashed = await client.get("/api/v1/feeds")
    monkeypatch.setattr(app.db, "read", fails(Unavailable("hunter2")))
    down = await client.get("/up")
    assert (crashed.json()["status"], down.status) == (500, 503) and "hunter2" not in crashed.text + down.text


async def test_the_log_and_the_metrics_name_the_route_and_nothing_from_the_request(app, client, caplog):
    caplog.set_level(logging.INFO, "headwater.requests")
    await client.get("/api/v1/feeds/hunter2?key=hunter2", headers=PROXIED)
    await client.get("/api/hunter2/x")
    metrics = (await client.get("/metrics")).text
    first = caplog.records[0]
    assert (first.route, first.status, first.actor) == ("/api/v1/feeds/{slug}", 404, "token:test")
    assert 'headwater_http_requests_total{method="GET",route="/api/v1/feeds/{slug}",status="404"}' in metrics
    written = repr([record.__dict__ for record in caplog.records]) + metrics
    assert not any(private in written for private in ("hunter2", client.token, "192.0.2.7"))
    stranger = await app.access.tokens.create(await member(app, "eve", "admin", "other"), "theirs")
    assert (await client.get("/metrics", token=stranger)).status == 403
