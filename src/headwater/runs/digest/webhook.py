"""Posting a digest to an address that the operator has written down."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from headwater.access.access import Access
from headwater.access.grant import Grant
from headwater.access.grants import DEFAULT_PROJECT
from headwater.config.documents import Documents, convert
from headwater.errors import Forbidden, Invalid, NotFound, Unavailable
from headwater.net.client import Http, NetError
from headwater.net.guard import host_and_port

RETRY_WAITS = (1.0, 4.0)


class Webhook(Struct, frozen=True):
    url: Annotated[str, Meta(min_length=1)]
    headers: dict[str, str] = {}
    # Lets every project use a webhook of the installation.
    shared: bool = False


async def find_webhook(access: Access, documents: Documents, grant: Grant, id: str) -> Webhook:
    """The project's webhook of that id, with its secrets filled in."""
    listed = await documents.list("webhook", grant.project_id)
    document = next((document for document in listed if document.id == id and document.by_operator), None)
    if document is None:
        raise NotFound(f"There is no webhook {id!r}. The operator can write webhooks/{id}.yaml with its url.")
    given = convert(document, Webhook)
    if document.level is None and not given.shared and grant.project != DEFAULT_PROJECT:
        raise Forbidden(f"{document.label} serves only the project default, unless it says `shared: true`.")
    url = await access.secrets.resolve(given.url.strip(), document.level)
    try:
        usable = url.lower().startswith(("http://", "https://")) and host_and_port(url)
    except ValueError:
        usable = False
    if not usable:
        raise Invalid(f"{document.label}: url: this is not an http or https URL.")
    resolve = access.secrets.resolve
    return Webhook(url, {name: await resolve(text, document.level) for name, text in given.headers.items()})


async def post(http: Http, webhook: Webhook, key: str, payload: object) -> None:
    """Tries again after a failure that may pass. `key` lets the receiver tell a repeat."""
    for wait in (*RETRY_WAITS, None):
        try:
            reply = await http.request(
                "POST",
                webhook.url,
                headers={"Idempotency-Key": key},
                credentials=webhook.headers,
                json=payload,
                # Only the operator writes these documents, so their own host may be private.
                private_hosts=[host_and_port(webhook.url)],
            )
        except NetError as error:
            if wait is None or error.cause != "connection":
                raise
        else:
            if 200 <= reply.status < 300:
                return
            if wait is None or (reply.status < 500 and reply.status != 429):
                raise Unavailable(f"It answered with status {reply.status}.")
        await asyncio.sleep(wait)
