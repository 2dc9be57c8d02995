"""What a client calls by itself: to register, to get tokens and to give them up."""

import base64
import hmac
from urllib.parse import unquote_plus

from starlette.requests import Request
from starlette.responses import Response

from headwater import clock
from headwater.access.assistants import ACCESS_LIFETIME
from headwater.app import App
from headwater.web.auditing import audit_as
from headwater.web.bodies import read_form, read_json
from headwater.web.oauth import clients
from headwater.web.oauth.errors import OAuthError
from headwater.web.oauth.metadata import check_resource
from headwater.web.pages.forms import Typed
from headwater.web.problems import json_response


async def register(request: Request, app: App, grant: None) -> Response:
    metadata = await read_json(request, clients.Metadata)
    client_id = clients.register(app.access.keyring, metadata)
    answer: dict[str, object] = {
        "client_id": client_id,
        "client_name": metadata.client_name,
        "redirect_uris": metadata.redirect_uris,
        "token_endpoint_auth_method": metadata.token_endpoint_auth_method,
        "grant_types": clients.GRANT_TYPES,
        "response_types": ["code"],
    }
    if secret := clients.secret_of(app.access.keyring, client_id):
        answer |= {"client_secret": secret, "client_secret_expires_at": 0}
    return _uncached(answer, 201)


async def token(request: Request, app: App, grant: None) -> Response:
    form, assistants = Typed(await read_form(request)), app.access.assistants
    client_id = _authenticated_client(request, app, form)
    check_resource(request, form.text("resource"))
    if form.text("grant_type") == "refresh_token":
        issued = await assistants.refresh(client_id, form.text("refresh_token"))
    elif form.text("grant_type") == "authorization_code":
        issued = await assistants.redeem_code(
            client_id, form.text("code"), form.text("code_verifier"), form.text("redirect_uri")
        )
        if issued:
            audit_as(request, issued.grant)
    else:
        raise OAuthError(
            "unsupported_grant_type", f"The grant types are {' and '.join(clients.GRANT_TYPES)}."
        )
    if issued is None:
        raise OAuthError("invalid_grant", "This code or refresh token is wrong, used, expired or revoked.")
    return _uncached(
        {
            "access_token": issued.access_token,
            "token_type": "Bearer",
            "expires_in": ACCESS_LIFETIME // clock.SECOND,
            "refresh_token": issued.refresh_token,
            "scope": " ".join(sorted(issued.grant.scopes)),
        }
    )


async def revoke(request: Request, app: App, grant: None) -> Response:
    """An unknown token is no error (RFC 7009)."""
    form = Typed(await read_form(request))
    if held := await app.access.assistants.disconnect(
        _authenticated_client(request, app, form), form.text("token")
    ):
        audit_as(request, held)
    return Response()


def _authenticated_client(request: Request, app: App, form: Typed) -> str:
    client_id, secret = form.text("client_id"), form.text("client_secret")
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            client_id, secret = map(unquote_plus, base64.b64decode(encoded).decode().split(":", 1))
        except ValueError:
            raise OAuthError("invalid_client", "The Authorization header cannot be read.") from None
    expected = clients.secret_of(app.access.keyring, client_id)
    if expected and not hmac.compare_digest(secret.encode(), expected.encode()):
        raise OAuthError("invalid_client", "The client's secret is wrong.")
    return client_id


def _uncached(answer: object, status: int = 200) -> Response:
    response = json_response(answer, status)
    response.headers["Cache-Control"] = "no-store"
    return response
