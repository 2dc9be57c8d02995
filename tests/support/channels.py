"""Real servers for alerts to reach, and a receiver that stands in for the hosted ones."""

import asyncio
import email
import email.policy
import json
import ssl
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

import trustme
from aiohttp import web
from aiosmtpd.smtp import SMTP, AuthResult

from headwater.net.client import NetError
from headwater.runs.alerts.message import Headline, Message
from tests.support.needs import program
from tests.support.ports import free_port
from tests.support.runs import until


def message_of(*titles, **fields):
    fields = {"url": "https://news.example/a", "published_at": datetime(2027, 1, 1, tzinfo=UTC), **fields}
    headlines = [Headline(id=str(number), title=title, **fields) for number, title in enumerate(titles)]
    return Message(id="m1", feed="news", title="News", link="https://hw.example/news", headlines=headlines)


class Receiver:
    """Answers with what `script` holds, a status or a response, and after that with 204."""

    def __init__(self):
        self.script, self.requests, self.accepted = [], [], []

    async def start(self, serve):
        self.url = await serve(self.handle)
        return self

    async def handle(self, request):
        self.requests.append((request.path_qs, request.headers, await request.read()))
        step = self.script.pop(0) if self.script else 204
        if step == 204:
            self.accepted.append(await request.json())
        return web.Response(status=step) if isinstance(step, int) else step


@asynccontextmanager
async def ntfy(http, folder):
    """Gives a topic's address, and a function that reads its messages back."""
    binary = program("ntfy")
    address = f"127.0.0.1:{free_port()}"
    (folder / "ntfy.yml").write_text("log-level: error\n")
    process = await asyncio.create_subprocess_exec(
        binary, "serve", "--config", folder / "ntfy.yml", "--listen-http", address
    )

    async def read():
        reply = await http.request("GET", f"http://{address}/news/json?poll=1", private_hosts=[address])
        return [json.loads(line) for line in reply.body.splitlines()]

    async def is_up():
        with suppress(NetError):
            return await read() == []

    try:
        await until(is_up)
        yield f"http://{address}/news", read
    finally:
        process.kill()
        await process.wait()


class MailServer:
    """aiosmtpd, with a certificate that the file `authority` vouches for, and the password `hunter2`."""

    def __init__(self, folder):
        authority = trustme.CA()
        self.authority, self.mails, self.script = folder / "authority.pem", [], []
        authority.cert_pem.write_to_path(self.authority)
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(self._tls)

    @asynccontextmanager
    async def listening(self, tls="starttls"):
        def check(server, session, envelope, mechanism, login):
            return AuthResult(success=login.password == b"hunter2", handled=False)

        def connection():
            context = self._tls if tls == "starttls" else None
            return SMTP(
                self, hostname="test", tls_context=context, authenticator=check, auth_require_tls=False
            )

        server = await asyncio.get_running_loop().create_server(
            connection, "127.0.0.1", 0, ssl=self._tls if tls == "smtps" else None
        )
        try:
            yield f"{'smtps' if tls == 'smtps' else 'smtp'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            server.close()

    async def handle_DATA(self, server, session, envelope):
        if self.script:
            return self.script.pop(0)
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"
