"""The page on which a person lets an assistant in.

A faulty request is explained here and not sent back, since anyone can register an address to be sent to.
"""

import re
from urllib.parse import urlencode

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from headwater.access.assistants import Consent
from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import Invalid
from headwater.web.auditing import audit_as
from headwater.web.auth import base_url
from headwater.web.oauth import clients
from headwater.web.oauth.errors import OAuthError
from headwater.web.oauth.metadata import SCOPES, check_resource
from headwater.web.pages.forms import Typed
from headwater.web.pages.render import render

_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")


class _Asked(Struct, frozen=True):
    client: clients.Client
    redirect_uri: str
    code_challenge: str


async def ask(request: Request, app: App, grant: Grant) -> Response:
    asked, grants = await _asked(request, app), await _grants(app, grant)
    held = {scope for each in grants.values() for scope in each.scopes}
    response = render(
        request,
        "consent.html",
        action=f"{request.scope['path']}?{request.url.query}",
        client=asked.client,
        host=clients.host_of(asked.redirect_uri),
        user=await app.access.users.current(grant),
        projects=[(name, name) for name in grants],
        project=grant.project,
        scopes=[(scope, meaning) for scope, meaning in SCOPES.items() if scope in held],
    )
    # Browsers apply `form-action` to each redirect after a form, and this one leads to the assistant.
    policy = response.headers["Content-Security-Policy"]
    response.headers["Content-Security-Policy"] = policy.replace("form-action 'self'; ", "")
    return response


async def answer(request: Request, app: App, grant: Grant, form: Typed) -> Response:
    asked = await _asked(request, app)
    request.scope["fields"]["name"] = asked.client.name
    if form.text("do") != "allow":
        return _back_to_client(request, asked, error="access_denied")
    chosen = (await _grants(app, grant)).get(form.text("project"))
    if chosen is None:
        raise Invalid("You are not a member of that project.", field="project")
    scopes = [scope for scope in SCOPES if scope in form.all("scopes")]
    if not scopes or not chosen.scopes.issuperset(scopes):
        raise Invalid(f"Choose at least one thing, and only what you may do in {chosen.project} yourself.")
    consent = Consent(
        client_id=asked.client.id,
        name=f"{asked.client.name} ({clients.host_of(asked.redirect_uri) or 'local app'})"[:100],
        redirect_uri=asked.redirect_uri,
        code_challenge=asked.code_challenge,
        scopes=scopes,
    )
    audit_as(request, chosen)
    return _back_to_client(request, asked, code=await app.access.assistants.create_code(chosen, consent))


async def _asked(request: Request, app: App) -> _Asked:
    query = Typed(request.query_params)
    try:
        client = await clients.find(app.access.keyring, app.http, query.text("client_id"))
    except OAuthError as error:
        # A 401 would send the person to sign in again.
        raise Invalid(error.message) from None
    redirect_uri = query.text("redirect_uri") or client.redirect_uris[0]
    if not client.accepts(redirect_uri):
        raise Invalid("The app wants the answer sent to an address that is not its own.")
    challenge = query.text("code_challenge")
    method = (query.text("response_type"), query.text("code_challenge_method"))
    if method != ("code", "S256") or not _CHALLENGE.fullmatch(challenge):
        raise Invalid("The app must ask for an authorization code, with PKCE by S256.")
    check_resource(request, query.text("resource"))
    return _Asked(client, redirect_uri, challenge)


async def _grants(app: App, grant: Grant) -> dict[str, Grant]:
    """What the person holds in each of their projects."""
    projects = await app.access.projects.open_to(grant)
    grants = [await app.access.grants.in_project(grant, project.name) for project in projects]
    return {each.project: each for each in grants if each}


def _back_to_client(request: Request, asked: _Asked, **result: str) -> Response:
    if "state" in request.query_params:
        result["state"] = request.query_params["state"]
    query = urlencode({**result, "iss": base_url(request)})
    return RedirectResponse(f"{asked.redirect_uri}{'&' if '?' in asked.redirect_uri else '?'}{query}", 303)
