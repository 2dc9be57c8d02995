"""Moving roles between servers. A server keeps its model for a role that it gives up, on standby."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from headwater.errors import Invalid
from headwater.inference.endpoint import ModelDocument, Role

ById = Mapping[str, ModelDocument]


def claimed(document: ModelDocument) -> list[Role]:
    return [role for role in document.roles if role not in document.standby]


def everything_for(id: str, documents: ById) -> list[Role]:
    """The roles that a server must be given to do all that it has a model for."""
    own = documents[id].roles
    taken = [role for document in documents.values() for role in claimed(document) if role != "embedding"]
    return list(dict.fromkeys([*own, *(taken if "default" in own else ())]))


def given_to(id: str, roles: Collection[Role], documents: ById) -> dict[str, ModelDocument]:
    """The documents after server `id` has taken these roles, its own first."""
    own = documents[id]
    is_default = "default" in roles or "default" in claimed(own)
    models = dict(own.roles)
    for role in set(roles) - models.keys():
        if role == "embedding" or "default" not in models:
            raise Invalid(f"The server {id} has no model for the role {role}.", field=role)
        if not is_default:
            models[role] = models["default"]
    after = {id: replace(own, roles=models, standby=tuple(r for r in own.standby if r not in roles))}
    for other, document in documents.items():
        lost = [role for role in claimed(document) if role in roles]
        after.setdefault(other, replace(document, standby=(*document.standby, *lost)))
    return after
