"""A project's webhooks as an admin sets them up, under the name that pages use: channels."""

import base64
import secrets
from contextlib import suppress

import msgspec
import yaml
from aiohttp import encode_basic_auth
from msgspec import Struct
from msgspec.structs import replace

from headwater.access.grant import Grant
from headwater.access.granting import DEFAULT_PROJECT
from headwater.access.names import checked_name
from headwater.access.service import Access
from headwater.config.documents import DATABASE, Document, Documents
from headwater.errors import Conflict, Forbidden, HeadwaterError, Invalid, NotFound
from headwater.feeds.service import Feeds
from headwater.net.client import Http
from headwater.runs.alerts.message import Message
from headwater.runs.alerts.sending import send
from headwater.runs.alerts.webhook import SECRET_PREFIX, Destination, Webhook, checked, resolve

# The secrets' names are longer than the channel's, and have a limit of their own.
MAX_NAME_LENGTH = 40
_SECRET_PARTS = ("path", "authorization", "password", "secret")


class Channel(Struct, frozen=True):
    id: str
    format: str
    # The slugs of the feeds that send to it.
    feeds: list[str]
    # Whether it was stored for this project, rather than being a file or the installation's.
    editable: bool
    # Why it cannot be used.
    error: str | None


class Channels:
    def __init__(self, access: Access, documents: Documents, feeds: Feeds, http: Http) -> None:
        self._secrets = access.secrets
        self._documents = documents
        self._feeds = feeds
        self._http = http

    async def names(self, grant: Grant) -> list[str]:
        """The channels that this project's feeds can choose from."""
        return [
            id
            for id, document in (await self._in_force(grant)).items()
            if document.level is not None or document.fields.get("shared") or grant.project == DEFAULT_PROJECT
        ]

    async def destination(self, grant: Grant, id: str) -> Destination:
        if (document := (await self._in_force(grant)).get(id)) is None:
            raise NotFound(f"There is no channel {id!r}. An admin can set it up in Settings, under Alerts.")
        return await resolve(self._secrets, document, grant.project)

    async def describe(self, grant: Grant) -> list[Channel]:
        grant.require("admin")
        documents, channels = await self._in_force(grant), []
        for id in await self.names(grant):
            error, document = None, documents[id]
            try:
                await resolve(self._secrets, document, grant.project)
            except HeadwaterError as problem:
                error = problem.message
            format = str(document.fields.get("format") or "json")
            channels.append(Channel(id, format, await self._users(grant, id), _is_editable(document), error))
        return channels

    async def test(self, grant: Grant, id: str) -> None:
        grant.require("admin")
        await send(self._http, await self.destination(grant, id), _test_message())

    async def save(self, grant: Grant, id: str, webhook: Webhook, *, replacing: bool = False) -> str | None:
        """Stores a channel once a test has reached it, with its credentials as secrets.

        A `json` channel is not tested, since its receiver first needs the signing secret that this returns.
        """
        grant.require("admin")
        if len(id := checked_name(id, "channel", "id")) > MAX_NAME_LENGTH:
            raise Invalid.at("id", f"use at most {MAX_NAME_LENGTH} characters.")
        if (earlier := (await self._in_force(grant)).get(id)) and not (replacing and _is_editable(earlier)):
            raise Conflict(f"id: there is a channel called {id} already. Choose another name.", field="id")
        if not (webhook.tls or grant.operator):
            raise Forbidden("Only the server's operator can have mail sent without encryption.")
        if webhook.format == "json":
            webhook = replace(
                webhook, secret=SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
            )
        destination = checked(webhook, may_be_private=grant.operator)
        if webhook.format != "json":
            await send(self._http, destination, _test_message())
        await self._store(grant, id, destination)
        return webhook.secret or None

    async def remove(self, grant: Grant, id: str) -> None:
        grant.require("admin")
        if users := await self._users(grant, id):
            names = ", ".join(f"/{slug}" for slug in users)
            raise Conflict(f"{id} still gets the alerts of {names}. Choose another channel there first.")
        await self._documents.delete(grant, "webhook", id, grant.project_id)
        for part in _SECRET_PARTS:
            await self._keep(grant, id, part, "")

    async def _store(self, grant: Grant, id: str, destination: Destination) -> None:
        webhook, url = destination.webhook, destination.url
        login = url.user is not None or url.password is not None
        authorization = webhook.headers.get("Authorization") or (
            encode_basic_auth(url.user or "", url.password or "") if login else ""
        )
        header = await self._keep(grant, id, "authorization", authorization)
        stored = replace(
            webhook,
            url=f"{url.origin()}/{await self._keep(grant, id, 'path', url.raw_path_qs[1:])}",
            headers={"Authorization": header} if header else {},
            password=await self._keep(grant, id, "password", webhook.password),
            secret=await self._keep(grant, id, "secret", webhook.secret),
        )
        text = yaml.safe_dump(msgspec.to_builtins(stored), sort_keys=False)
        await self._documents.put(grant, "webhook", id, text, grant.project_id)

    async def _keep(self, grant: Grant, id: str, part: str, value: str) -> str:
        """Makes `value` a secret, and gives what a document writes for it. An empty one is deleted."""
        name = f"channel-{id}-{part}"
        if value:
            await self._secrets.set(grant, name, value, grant.project_id)
            return f"{{{{secret:{name}}}}}"
        with suppress(NotFound):
            await self._secrets.delete(grant, name, grant.project_id)
        return ""

    async def _in_force(self, grant: Grant) -> dict[str, Document]:
        cascade = await self._documents.list("webhook", grant.project_id)
        return dict(sorted({document.id: document for document in reversed(cascade)}.items()))

    async def _users(self, grant: Grant, id: str) -> list[str]:
        return [feed.slug for feed in await self._feeds.list(grant) if feed.definition.webhook == id]


def _is_editable(document: Document) -> bool:
    return document.location == DATABASE and document.level is not None


def _test_message() -> Message:
    text = "This is a test. The alerts of the feeds that you choose will arrive here."
    return Message(id=secrets.token_hex(8), feed=None, title="Headwater", text=text)
