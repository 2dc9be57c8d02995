"""The installation's model servers, and which model each role goes to."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import get_args

import msgspec
import yaml
from msgspec import Struct
from yarl import URL

from headwater.access.access import Access
from headwater.access.grant import Grant
from headwater.access.grants import require_level
from headwater.access.names import checked_name
from headwater.config.documents import Document, Documents, convert, invalid_field
from headwater.errors import Conflict, Invalid, NotFound
from headwater.inference.embedded.models import Classifier, LocalEmbedder
from headwater.inference.embedding import Embedder
from headwater.inference.endpoint import Endpoint, ModelDocument, Refusal, Role
from headwater.inference.model import Model
from headwater.net.client import Http
from headwater.settings import Settings

ROLES: tuple[Role, ...] = get_args(Role)

_HOW_TO_ADD = "Add one with `headwater model add http://127.0.0.1:11434/v1` (that is Ollama's address)."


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
        self._by_role: dict[Role, Model | Conflict] = {}

    async def for_role(self, role: Role) -> Model:
        await self._load()
        model = self._by_role.get(role)
        if model is None:
            broken = "".join(f" {server.error}" for server in self._servers if server.error)
            raise Conflict(f"No model is configured for the role {role}. {_HOW_TO_ADD}{broken}")
        if isinstance(model, Conflict):
            raise Conflict(model.message)
        return model

    async def can_drive_loop(self) -> bool:
        """Whether the role `agent` has a model that is not known to fail the loop. No server is asked."""
        await self._load()
        model = self._by_role.get("agent")
        return isinstance(model, Model) and model.loop != "none"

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
    ) -> Server:
        """Asks the server for its models, then stores its document, and its key as a secret.

        `model` gets every role that `roles` leaves open. With neither, the server must offer just one.
        """
        require_level(grant, None, "models")
        id = checked_name(id, "model", "id")
        if any(s.id == id and s.location != "database" for s in await self.list()):
            raise Conflict(f"The file models/{id}.yaml would win. Edit it, or choose another id.", field="id")
        named = {**({"default": model.strip()} if model and model.strip() else {}), **(roles or {})}
        if unknown := named.keys() - set(ROLES):
            raise Invalid(f"{min(unknown)} is not a role. Use {', '.join(ROLES)}.", field="roles")
        api_key = (api_key or "").strip() or None
        draft = ModelDocument(base_url=_base_url(base_url), api_key=api_key, roles={})
        try:
            offered = await self._endpoint(id, draft).offered()
        except Refusal as refusal:
            # Some hosted endpoints have no list.
            if not named or refusal.http_status not in (404, 405):
                raise
            offered = dict.fromkeys(named.values())
        named = named or {"default": _only_chat_model(offered)}
        for name in named.values():
            if name not in offered and f"{name}:latest" not in offered:
                raise Invalid(f"The server has no model {name}. {_choices(offered)}", field="model")
        sizes = [offered.get(name) for role, name in named.items() if role != "embedding"]
        context = context or min((size or draft.context for size in sizes), default=draft.context)
        fields = {**msgspec.to_builtins(draft), "roles": named, "context": context}
        try:
            msgspec.convert(fields, ModelDocument)
        except msgspec.ValidationError as error:
            raise invalid_field(error) from None
        if api_key and "{{secret:" not in api_key:
            await self._access.secrets.set(grant, _secret_name(id), api_key, None)
            fields["apiKey"] = f"{{{{secret:{_secret_name(id)}}}}}"
        await self._documents.put(grant, "model", id, yaml.safe_dump(fields, sort_keys=False), None)
        return next(server for server in await self.list() if server.id == id)

    async def remove(self, grant: Grant, id: str) -> None:
        require_level(grant, None, "models")
        server = next((server for server in await self.list() if server.id == id), None)
        if server is None:
            raise NotFound(f"There is no model server {id}.")
        if server.location != "database":
            raise Conflict(
                f"{id} is the file {server.location}, which Headwater only reads. Delete the file."
            )
        await self._documents.delete(grant, "model", id, None)
        with suppress(NotFound):
            await self._access.secrets.delete(grant, _secret_name(id), None)

    async def _load(self) -> None:
        documents = await self._documents.list("model", None)
        if documents is self._loaded:
            return
        winners: dict[str, Document] = {}
        for document in documents:
            winners.setdefault(document.id, document)
        servers: Servers = []
        named: dict[Role, Endpoint | Conflict] = {}
        for document in winners.values():
            shown = Server(id=document.id, location=document.location)
            try:
                parsed = convert(document, ModelDocument)
            except Invalid as error:
                servers.append(msgspec.structs.replace(shown, error=error.message))
                # Its roles must not fall to another server, which may be a hosted one.
                meant = document.fields.get("roles")
                for role in (role for role in ROLES if isinstance(meant, dict) and role in meant):
                    named.setdefault(role, Conflict(error.message))
                continue
            address = re.sub(r"(?<=//)[^/]*@|\?.*", "", parsed.base_url)
            servers.append(msgspec.structs.replace(shown, base_url=address, roles=parsed.roles))
            for role in parsed.roles:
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


def _secret_name(id: str) -> str:
    return f"model-{id}"


def _base_url(typed: str) -> str:
    typed = typed.strip()
    try:
        url = URL(typed if "://" in typed else f"http://{typed}")
        usable = url.scheme in ("http", "https") and url.host and url.port and not (url.user or url.password)
    except ValueError:
        usable = False
    if not usable:
        raise Invalid("The address must look like http://127.0.0.1:11434/v1, without a key.", field="baseUrl")
    path = url.path.rstrip("/").removesuffix("/chat/completions")
    return str(url.with_path(path or "/v1", keep_query=True))


def _only_chat_model(offered: Mapping[str, object]) -> str:
    names = [name for name in offered if not re.search("embed|minilm|bge-", name, re.I)]
    if len(names) != 1:
        raise Invalid(f"Name the model to use. {_choices(offered)}", field="model")
    return names[0]


def _choices(offered: Mapping[str, object]) -> str:
    if not offered:
        return "It offers none: load one first, as with `ollama pull qwen3:8b`."
    return f"It offers {', '.join(sorted(offered)[:40])}{' and more' if len(offered) > 40 else ''}."
