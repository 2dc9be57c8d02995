"""From what an operator typed to the document of a server whose models have answered."""

import re
from collections.abc import Callable, Mapping

import msgspec
from yarl import URL

from headwater.config.documents import invalid_field
from headwater.errors import Invalid
from headwater.inference.endpoint import Endpoint, ModelDocument, Refusal
from headwater.inference.errors import ModelError
from headwater.inference.model import Model

# The answers of a server that is there, but has no such model.
_UNKNOWN_MODEL = (400, 404, 422)


async def proven_document(
    endpoint_of: Callable[[ModelDocument], Endpoint],
    base_url: str,
    api_key: str | None,
    roles: Mapping[str, str],
    context: int | None,
) -> ModelDocument:
    """Without `roles`, the server must list just one chat model, which becomes its default."""
    draft = ModelDocument(base_url=_base_url(base_url), api_key=api_key, roles={})
    try:
        offered = await endpoint_of(draft).offered()
    except ModelError as error:
        # The list of models is optional: Anthropic's refuses the key that its models take, and some servers
        # have none.
        if not roles:
            raise ModelError(
                f"{error.message} If all that is right, name the model.", field="model"
            ) from None
        offered = {}
    roles = roles or {"default": _only_chat_model(offered)}
    sizes = [offered.get(name) for role, name in roles.items() if role != "embedding"]
    context = context or min((size or draft.context for size in sizes), default=draft.context)
    try:
        fields = {**msgspec.to_builtins(draft), "roles": roles, "context": context}
        document = msgspec.convert(fields, ModelDocument)
    except msgspec.ValidationError as error:
        raise invalid_field(error) from None
    for name, role in {name: role for role, name in document.roles.items()}.items():
        try:
            await Model(endpoint_of(document), name, role).prove()
        except Refusal as refusal:
            listed = offered.keys() & {name, f"{name}:latest"}
            if offered and not listed and refusal.http_status in _UNKNOWN_MODEL:
                raise Invalid(f"The server has no model {name}. {_choices(offered)}", field="model") from None
            raise
    return document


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
