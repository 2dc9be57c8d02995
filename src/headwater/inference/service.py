"""The installation's model servers, and which model each role goes to."""

import asyncio
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import get_args

import msgspec
import yaml
from msgspec import Struct

from headwater.access.grant import Grant
from headwater.access.granting import require_level
from headwater.access.names import checked_name
from headwater.access.secrets import secret_names
from headwater.access.service import Access
from headwater.config.documents import DATABASE, Document, Documents, convert
from headwater.errors import Conflict, Invalid, NotFound
from headwater.inference.connecting import proven_document
from headwater.inference.embedded.models import Classifier, LocalEmbedder
from headwater.inference.embedding import Embedder
from headwater.inference.endpoint import Endpoint, LoopSkill, ModelDocument, Role
from headwater.inference.model import Model
from headwater.inference.roles import ById, claimed, everything_for, given_to
from headwater.net.client import Http
from headwater.settings import Settings

ROLES: tuple[Role, ...] = get_args(Role)

_HOW_TO_ADD = "one with `headwater model add http://127.0.0.1:11434/v1` (that is Ollama's address)."


class Server(Struct, frozen=True, kw_only=True, rename="camel"):
    """A model document as it is shown: without its key."""

    id: str
    location: str
    base_url: str | None = None
    roles: dict[Role, str] = {}
    # The roles that go to it now, those that it gets through `default` included.
    serves: tuple[Role, ...] = ()
    error: str | None = None


# The class has a method called `list`.
Servers = list[Server]


class Models:
    def __init__(self, settings: Settings, access: Access, documents: Documents, http: Http) -> None:
        self._access = access
        self._documents = documents
        self._http = http
        self.local_embedder = LocalEmbedder() if settings.embedded_models else None
        self.classifier = Classifier() if settings.embedded_models else None
        self._loaded: object = None
        self._servers: Servers = []
        self._parsed: dict[str, ModelDocument] = {}
        self._by_role: dict[Role, Model | Conflict] = {}

    async def for_role(self, role: Role) -> Model:
        await self._load()
        model = self._by_role.get(role)
        if model is None:
            broken = "".join(f" {server.error}" for server in self._servers if server.error)
            raise Conflict(f"No model is configured for this. Give the role {role} {_HOW_TO_ADD}{broken}")
        if isinstance(model, Conflict):
            raise Conflict(model.message)
        return model

    async def find(self, role: Role) -> Model | None:
        """The role's model, if it has one whose document can be read."""
        await self._load()
        model = self._by_role.get(role)
        return model if isinstance(model, Model) else None

    async def can_drive_loop(self) -> bool:
        """Whether the role `agent` has a model that is not known to fail the loop. No server is asked."""
        model = await self.find("agent")
        return model is not None and model.loop != "none"

    async def embedder(self) -> Embedder | None:
        """The model named for `embedding`, else the embedded one, which is fetched on first use."""
        await self._load()
        if "embedding" in self._by_role:
            return await self.for_role("embedding")
        return self.local_embedder

    async def close(self) -> None:
        for embedded in filter(None, (self.local_embedder, self.classifier)):
            await asyncio.to_thread(embedded.close)

    async def named(self, name: str | None) -> Sequence[Model]:
        """The chat models of a server or a role or, without a name, those that runs use. Each comes once."""
        await self._load()
        models = [m for m in self._by_role.values() if isinstance(m, Model) and m.role != "embedding"]
        if name is None:
            models = [m for m in models if m.role in ("fast", "agent")] or [await self.for_role("fast")]
        elif not (models := [m for m in models if m.server == name] or [m for m in models if m.role == name]):
            raise NotFound(f"{name} is neither a role nor a server in use. See `headwater model list`.")
        return tuple({(model.server, model.name): model for model in models}.values())

    async def list(self) -> Servers:
        await self._load()
        return self._servers

    async def add(
        self,
        grant: Grant,
        base_url: str,
        *,
        id: str = "default",
        api_key: str | None = None,
        model: str | None = None,
        roles: Mapping[str, str] | None = None,
        context: int | None = None,
        use: bool = False,
    ) -> Server:
        """Has each model answer once, then stores the server's document, and its key as a secret.

        It takes the `roles` that are named. `model` gets those that no server has, or all with `use`.
        """
        require_level(grant, None, "models")
        id = checked_name(id, "model", "id")
        if any(s.id == id and s.location != DATABASE for s in await self.list()):
            raise Conflict(f"The file models/{id}.yaml would win. Edit it, or choose another id.", field="id")
        named = {**({"default": model.strip()} if model and model.strip() else {}), **(roles or {})}
        _checked_roles(named)
        api_key = (api_key or "").strip() or None
        document = await proven_document(partial(self._endpoint, id), base_url, api_key, named, context)
        await self._load()
        current = self._by_role.get("default")
        replaces_it = any(s.id == id and ("default" in s.serves or s.error) for s in self._servers)
        if "default" in document.roles and current and not replaces_it:
            document = msgspec.structs.replace(document, standby=("default",))
        secret = api_key if api_key and "{{secret:" not in api_key else None
        if secret:
            document = msgspec.structs.replace(document, api_key=f"{{{{secret:{secret_name(id)}}}}}")
        documents = {**self._parsed, id: document}
        asked = everything_for(id, documents) if use else [r for r in document.roles if r in (roles or {})]
        changes = {id: document} | self._changes(given_to(id, asked, documents))
        if secret:
            await self._access.secrets.set(grant, secret_name(id), secret, None)
        await self._store(grant, changes)
        return next(server for server in await self.list() if server.id == id)

    async def use(self, grant: Grant, id: str, roles: Sequence[str] = ()) -> None:
        """Sends these roles to the server from now on or, if none is named, all that it has a model for."""
        require_level(grant, None, "models")
        await self._load()
        if id not in self._parsed:
            raise NotFound(f"There is no working model server {id[:40]}.")
        asked = _checked_roles(roles) or everything_for(id, self._parsed)
        for role in asked:
            if isinstance(broken := self._by_role.get(role), Conflict):
                raise Conflict(broken.message)
        await self._store(grant, self._changes(given_to(id, asked, self._parsed)))

    async def note_loop(self, grant: Grant, id: str, loop: LoopSkill) -> None:
        """Records how the server's agent model drives the loop."""
        await self._load()
        document = msgspec.structs.replace(self._parsed[id], loop=loop)
        await self._store(grant, self._changes({id: document}, f"Put `loop: {loop}` in it."))

    async def remove(self, grant: Grant, id: str) -> None:
        require_level(grant, None, "models")
        server = next((server for server in await self.list() if server.id == id), None)
        if server is None:
            raise NotFound(f"There is no model server {id}.")
        if server.location != DATABASE:
            raise Conflict(
                f"{id} is the file {server.location}, which Headwater only reads. Delete the file."
            )
        await self._documents.delete(grant, "model", id, None)
        for name in secret_names(secret_name(id)):
            with suppress(NotFound):
                await self._access.secrets.delete(grant, name, None)

    def _changes(self, documents: ById, cure: str = "Change its roles there.") -> dict[str, ModelDocument]:
        changes = {id: document for id, document in documents.items() if document != self._parsed.get(id)}
        for server in self._servers:
            if server.id in changes and server.location != DATABASE:
                raise Conflict(f"Headwater only reads the file {server.location}. {cure}")
        return changes

    async def _store(self, grant: Grant, documents: ById) -> None:
        for id, document in documents.items():
            text = yaml.safe_dump(msgspec.to_builtins(document), sort_keys=False)
            await self._documents.put(grant, "model", id, text, None)

    async def _load(self) -> None:
        documents = await self._documents.list("model", None)
        if documents is self._loaded:
            return
        winners: dict[str, Document] = {}
        for document in documents:
            winners.setdefault(document.id, document)
        servers: Servers = []
        self._parsed = {}
        named: dict[Role, Endpoint | Conflict] = {}
        for document in winners.values():
            shown = Server(id=document.id, location=document.location)
            try:
                parsed = self._parsed[document.id] = convert(document, ModelDocument)
            except Invalid as error:
                servers.append(msgspec.structs.replace(shown, error=error.message))
                # Its roles must not fall to another server, which may be a hosted one.
                meant = document.fields.get("roles")
                for role in (role for role in ROLES if isinstance(meant, dict) and role in meant):
                    named.setdefault(role, Conflict(error.message))
                continue
            address = re.sub(r"(?<=//)[^/]*@|\?.*", "", parsed.base_url)
            servers.append(msgspec.structs.replace(shown, base_url=address, roles=parsed.roles))
            for role in claimed(parsed):
                named.setdefault(role, self._endpoint(document.id, parsed))
        self._loaded, self._by_role = documents, {}
        for role in ROLES:
            # A chat model gives no embeddings, so that role never falls to `default`.
            via: Role = role if role in named or role == "embedding" else "default"
            if isinstance(target := named.get(via), Endpoint):
                self._by_role[role] = Model(target, target.document.roles[via], role)
            elif target is not None:
                self._by_role[role] = target
        self._servers = [
            msgspec.structs.replace(server, serves=self._served(server.id)) for server in servers
        ]

    def _served(self, id: str) -> tuple[Role, ...]:
        return tuple(r for r, m in self._by_role.items() if isinstance(m, Model) and m.server == id)

    def _endpoint(self, id: str, document: ModelDocument) -> Endpoint:
        return Endpoint(id, document, self._http, lambda text: self._access.secrets.resolve(text, None))


def _checked_roles(names: Collection[str]) -> list[Role]:
    if unknown := set(names) - set(ROLES):
        raise Invalid(f"{min(unknown)} is not a role. Use {', '.join(ROLES)}.", field="roles")
    return [role for role in ROLES if role in names]


def secret_name(id: str) -> str:
    return f"model-{id}"
