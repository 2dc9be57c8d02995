"""Who a client is: the address of its metadata document, or an id from dynamic registration.

Anyone may register, so a registration stores nothing. Its id holds the client's metadata, and is signed.
"""

import base64
import hmac
import re
import secrets
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from headwater.access.keyring import Keyring
from headwater.net.client import Http
from headwater.web.oauth.errors import OAuthError

# `none` is last, since some clients take the first method even though they hold a secret.
AUTH_METHODS = ("client_secret_post", "client_secret_basic", "none")
GRANT_TYPES = ("authorization_code", "refresh_token")

_MAX_DOCUMENT_BYTES = 16 * 1024
_MAX_ID_LENGTH = 2000
_MAX_NAME_LENGTH = 60
# The host is plain ASCII with no user before it, so a browser goes to the one that the consent page shows.
_HTTPS = re.compile(r"https://([A-Za-z0-9.-]+)(?::\d{1,5})?([/?][!\"$-~]*)?")
_LOOPBACK = re.compile(r"http://(localhost|127\.0\.0\.1|\[::1\])(?::\d{1,5})?([/?][!\"$-~]*)?")


class Metadata(Struct, frozen=True):
    redirect_uris: Annotated[list[str], Meta(min_length=1, max_length=20)]
    client_name: str = ""
    token_endpoint_auth_method: str = "client_secret_basic"
    client_id: str = ""


class Client(Struct, frozen=True):
    id: str
    name: str
    redirect_uris: list[str]
    # The host that vouches for the name. A registered client has none.
    publisher: str | None = None

    def accepts(self, redirect_uri: str) -> bool:
        """An app on the person's own computer listens on whichever port is free (RFC 8252)."""
        if local := _LOOPBACK.fullmatch(redirect_uri):
            own = (_LOOPBACK.fullmatch(uri) for uri in self.redirect_uris)
            return any(each and each.groups() == local.groups() for each in own)
        return redirect_uri in self.redirect_uris and bool(_HTTPS.fullmatch(redirect_uri))


class _Registration(Struct, array_like=True):
    name: str
    redirect_uris: list[str]
    # A client that has a secret has a salt, so that another with the same metadata gets another secret.
    salt: str


def host_of(redirect_uri: str) -> str | None:
    """None stands for the person's own computer."""
    remote = _HTTPS.fullmatch(redirect_uri)
    return remote[1].lower() if remote else None


def register(keyring: Keyring, metadata: Metadata) -> str:
    """The new client's id."""
    if not all(_HTTPS.fullmatch(uri) or _LOOPBACK.fullmatch(uri) for uri in metadata.redirect_uris):
        raise OAuthError("invalid_redirect_uri", "A redirect address must use HTTPS or be on localhost.")
    if metadata.token_endpoint_auth_method not in AUTH_METHODS:
        raise OAuthError(
            "invalid_client_metadata", f"The methods of authentication are {', '.join(AUTH_METHODS)}."
        )
    salt = "" if metadata.token_endpoint_auth_method == "none" else secrets.token_urlsafe(12)
    registration = _Registration(_name_of(metadata), metadata.redirect_uris, salt)
    payload = base64.urlsafe_b64encode(msgspec.json.encode(registration)).decode().rstrip("=")
    if len(payload) > _MAX_ID_LENGTH:
        raise OAuthError("invalid_client_metadata", "The redirect addresses are too long.")
    return f"{payload}.{_sign(keyring, 'id', payload)}"


def secret_of(keyring: Keyring, client_id: str) -> str | None:
    """What the client must show, if it registered for a secret."""
    if _HTTPS.fullmatch(client_id) or not _registration(keyring, client_id).salt:
        return None
    return _sign(keyring, "secret", client_id)


async def find(keyring: Keyring, http: Http, client_id: str) -> Client:
    address = _HTTPS.fullmatch(client_id)
    if address is None:
        registration = _registration(keyring, client_id)
        return Client(client_id, registration.name, registration.redirect_uris)
    reply = await http.request("GET", client_id, timeout=10, max_bytes=_MAX_DOCUMENT_BYTES)
    try:
        metadata = msgspec.json.decode(reply.body, type=Metadata)
    except (ValueError, RecursionError):
        metadata = None
    if not metadata or (reply.status, reply.url, metadata.client_id) != (200, client_id, client_id):
        raise OAuthError("invalid_request", f"{address[1]} does not describe this app as it should.")
    return Client(client_id, _name_of(metadata), metadata.redirect_uris, address[1].lower())


def _registration(keyring: Keyring, client_id: str) -> _Registration:
    payload, _, signature = client_id.partition(".")
    if not hmac.compare_digest(signature.encode(), _sign(keyring, "id", payload).encode()):
        raise OAuthError("invalid_client", "This app is not registered here. Add the server to it again.")
    return msgspec.json.decode(base64.urlsafe_b64decode(payload + "=="), type=_Registration)


def _sign(keyring: Keyring, purpose: str, text: str) -> str:
    return keyring.derive(f"oauth client {purpose} {text!a}")[:16].hex()


def _name_of(metadata: Metadata) -> str:
    name = "".join(filter(str.isprintable, " ".join(metadata.client_name.split())))
    return name[:_MAX_NAME_LENGTH].strip() or "An unnamed app"
