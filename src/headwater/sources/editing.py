"""Storing and removing source documents, with the secrets that hold their keys."""

from contextlib import suppress
from pathlib import Path

from headwater.access.grant import Grant
from headwater.access.granting import DEFAULT_PROJECT, require_level
from headwater.access.names import checked_name
from headwater.access.secrets import REFERENCE, secret_names
from headwater.access.service import Access
from headwater.config.cascade import is_personal
from headwater.config.documents import Documents, parse_document
from headwater.errors import Conflict, Invalid, NotFound
from headwater.net.client import Http
from headwater.sources import templates
from headwater.sources.checking import check_document, field_names
from headwater.sources.source import Source


class SourceEditor:
    def __init__(self, home: Path, access: Access, documents: Documents, http: Http) -> None:
        self._home = home
        self._access = access
        self._documents = documents
        self._http = http

    async def add(
        self,
        grant: Grant,
        id: str,
        text: str,
        level: int | None,
        *,
        api_key: str | None = None,
        version: str | None = None,
    ) -> None:
        """Checks a document and stores it. Its key and login become secrets, which it refers to.

        A form gives the `version` that it was opened on, and must not name a secret that is missing.
        """
        require_level(grant, level, "sources")
        id = checked_name(id, "source", "id")
        typed = parse_document(id, text, level=level, by_operator=grant.operator)
        text, secrets = templates.without_secrets(typed, _secret_name(id), api_key)
        checked = check_document(parse_document(id, text, level=level, by_operator=grant.operator))
        for name in checked.unknown:
            known = ", ".join(field_names(checked.protocol))
            raise Invalid.at(name, f"there is no such field. The fields are {known}.")
        for warning in checked.warnings:
            raise Invalid(warning, field="readerIdentity")
        if checked.base_url.endswith(".example") and checked.base_url in checked.protocol.template:
            raise Invalid.at("baseUrl", "this is the template's example; give the real address.")
        Source(grant.project_id, checked, False, self._access, self._http, self._home)
        for other in await self._documents.list("source", level):
            if (other.id, other.level) == (id, level) and other.location != checked.document.location:
                raise Conflict(
                    f"The file {other.location} defines {id} and would win. Edit it, or use another id."
                )
        if level is None and grant.project != DEFAULT_PROJECT and is_personal(checked.document):
            raise Invalid(
                f"With a key or a folder, a source of the whole server serves only {DEFAULT_PROJECT}. "
                "Save it for this project, or add the line “shared: true” to let every project read it."
            )
        if version is not None:
            await self._documents.require_version("source", id, level, version)
            stored = {secret.name for secret in await self._access.secrets.list(grant, level)}
            if set(REFERENCE.findall(checked.fields.api_key or "")) - stored - secrets.keys():
                raise Invalid("This source needs its key or password.", field="apiKey")
        for name, value in secrets.items():
            await self._access.secrets.set(grant, name, value, level)
        await self._documents.put(grant, "source", id, text, level)

    async def remove(self, grant: Grant, id: str, level: int | None) -> None:
        """Deletes a stored document, and the secrets that `add` stored unless another document uses them."""
        await self._documents.delete(grant, "source", id, level)
        others = [d.text for d in await self._documents.list("source", level) if d.level == level]
        for name in secret_names(_secret_name(id)):
            if not any(name in text for text in others):
                with suppress(NotFound):
                    await self._access.secrets.delete(grant, name, level)


def _secret_name(id: str) -> str:
    return f"source.{id.strip()}"
