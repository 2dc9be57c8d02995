import base64

import pytest
import standardwebhooks
from aiohttp import web
from msgspec.structs import replace

from headwater.errors import Unavailable
from headwater.runs.alerts.message import Gone, Refused
from headwater.runs.alerts.sending import send
from headwater.runs.alerts.webhook import Webhook, checked
from tests.support.channels import MailServer, Receiver, message_of, ntfy

SECRET = "whsec_" + base64.b64encode(b"k" * 32).decode()


def to(url, format, private=True, **fields):
    return checked(Webhook(url=url, format=format, **fields), may_be_private=private)


async def test_a_real_ntfy_shows_a_pick_a_long_burst_and_its_own_complaint(http, tmp_path):
    async with ntfy(http, tmp_path) as (url, read):
        await send(http, to(url, "ntfy"), message_of("Fähre **fällt** aus", reason="No boats on Monday"))
        await send(http, to(url, "ntfy"), message_of(*['語"' * 300] * 50, reason='"' * 999))
        one, burst = await read()
        with pytest.raises(Refused, match="status 400: invalid request: topic invalid"):
            await send(http, to(url + " and more", "ntfy"), message_of("A"))
    assert one["sequence_id"] == message_of("A").id
    assert (one["title"], one["click"]) == ("Fähre **fällt** aus", "https://news.example/a")
    assert "Why: No boats on Monday" in one["message"] and "content_type" not in one
    assert (burst["title"], burst["click"]) == ("50 new in News", "https://hw.example/news")


async def test_a_real_mail_server_gets_mail_only_over_tls_and_says_why_not(http, tmp_path, monkeypatch):
    server = MailServer(tmp_path)
    message = message_of("Fähre\r\nBcc: a@evil.example =?utf-8?q?x=0D=0ACc:_b@evil.example?=", reason="Boats")

    async def mail(url, message=message, **fields):
        login = {"to": "ada@example.org", "sender": "hw@example.org", "username": "hw", "password": "hunter2"}
        await send(http, to(url, "email", **login | fields), message)

    async with server.listening() as url, server.listening("smtps") as smtps, server.listening(None) as clear:
        with pytest.raises(Unavailable, match="certificate"):
            await mail(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(server.authority))
        server.script += ["451 Try later", "552 Mailbox full"]
        for where, fields, error, words in (
            (url, {}, Unavailable, "451: Try later"),
            (url, {}, Refused, "552: Mailbox full"),
            (url, {"password": "wrong"}, Refused, "535: .*credentials invalid"),
            (url, {"private": False}, Refused, "private address"),
            (clear, {}, Refused, "STARTTLS"),
        ):
            with pytest.raises(error, match=words):
                await mail(where, **fields)
        assert server.mails == []
        await mail(url)
        await mail(smtps, replace(message_of(), digest={"text": "# Day", "html": "<h1>Day</h1>"}))
        await mail(clear, tls=False)
    with pytest.raises(Unavailable, match="Could not reach"):
        await mail(url)
    alert, digest, _ = server.mails
    assert alert["Subject"].startswith("Fähre Bcc:") and not (alert["Bcc"] or alert["Cc"])
    assert alert.get_content_type() == "text/plain" and "Why: Boats" in alert.get_content()
    assert digest.get_body(["html"]).get_content().strip() == "<h1>Day</h1>"


async def test_a_standard_webhooks_library_accepts_the_signature(http, serve):
    receiver = await Receiver().start(serve)
    await send(http, to(receiver.url, "json", secret=SECRET), message_of("Fähre", reason="Boats"))
    ((_, headers, body),) = receiver.requests
    payload = standardwebhooks.Webhook(SECRET).verify(body, dict(headers))
    assert (payload["type"], payload["feed"], headers["webhook-id"]) == ("entries", "news", "m1")
    assert [(item["title"], item["reason"]) for item in payload["items"]] == [("Fähre", "Boats")]


async def test_a_failure_has_the_service_s_words_and_wait_but_no_secret(http, serve):
    receiver = await Receiver().start(serve)
    slow_down = {"description": "Too Many Requests", "parameters": {"retry_after": 7}}
    for format, status, body, kind, words, wait in (
        ("discord", 429, {"message": "Rate limited.", "retry_after": 1.5}, Unavailable, "Rate limited.", 1.5),
        ("discord", 404, {"message": "Unknown Webhook", "code": 10015}, Gone, "Unknown Webhook", None),
        ("telegram", 429, slow_down, Unavailable, "Too Many Requests", 7),
        ("slack", 403, "invalid_token", Refused, "invalid_token", None),
        ("json", 404, "<pre>Cannot POST /a/s3cr3t</pre>", Refused, "Cannot POST /a/[redacted]", None),
    ):
        answer = web.Response(text=body) if isinstance(body, str) else web.json_response(body)
        answer.set_status(status)
        receiver.script.append(answer)
        with pytest.raises(kind) as caught:
            await send(http, to(f"{receiver.url}/a/s3cr3t", format, chat="1"), message_of("A"))
        assert (type(caught.value), caught.value.retry_after) == (kind, wait)
        assert caught.value.message == f"It answered with status {status}: {words}"
    assert receiver.requests[0][0] == "/a/s3cr3t?wait=true"
