"""How a client finds out where to ask for access (RFC 9728 and RFC 8414)."""

from starlette.requests import Request
from starlette.responses import Response

from headwater.access.granting import READ_SCOPES
from headwater.app import App
from headwater.web.auth import base_url
from headwater.web.oauth.clients import AUTH_METHODS, GRANT_TYPES
from headwater.web.oauth.errors import OAuthError
from headwater.web.problems import json_response

RESOURCE_METADATA = "/.well-known/oauth-protected-resource/mcp"
SERVER_METADATA = "/.well-known/oauth-authorization-server"
AUTHORIZE = "/-/oauth/authorize"
TOKEN = "/-/oauth/token"
REGISTER = "/-/oauth/register"
REVOKE = "/-/oauth/revoke"

# The scopes that tools need, in the words of the consent page.
SCOPES = {
    "feeds:read": "Read your feeds",
    "catalog:read": "Search everything that is stored",
    "catalog:write": "Clip items, and write notes to your inbox",
    "feeds:write": "Create feeds and follow new addresses",
    "runs:write": "Start and cancel runs",
}


def challenge(request: Request) -> str:
    address, scope = base_url(request) + RESOURCE_METADATA, " ".join(sorted(READ_SCOPES))
    return f'Bearer realm="headwater", resource_metadata="{address}", scope="{scope}"'


def check_resource(request: Request, resource: str) -> None:
    """A client that names no resource means this one."""
    base = base_url(request)
    if resource and resource.rstrip("/").lower() not in (base.lower(), f"{base}/mcp".lower()):
        raise OAuthError("invalid_target", f"The app asks for access to another server than {base}/mcp.")


async def of_resource(request: Request, app: App, grant: None) -> Response:
    base = base_url(request)
    return json_response(
        {
            "resource": f"{base}/mcp",
            "resource_name": "Headwater",
            "authorization_servers": [base],
            "scopes_supported": list(SCOPES),
            "bearer_methods_supported": ["header"],
        }
    )


async def of_server(request: Request, app: App, grant: None) -> Response:
    base = base_url(request)
    return json_response(
        {
            "issuer": base,
            "authorization_endpoint": base + AUTHORIZE,
            "token_endpoint": base + TOKEN,
            "registration_endpoint": base + REGISTER,
            "revocation_endpoint": base + REVOKE,
            "scopes_supported": list(SCOPES),
            "response_types_supported": ["code"],
            "grant_types_supported": GRANT_TYPES,
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": AUTH_METHODS,
            "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
            "client_id_metadata_document_supported": True,
            "authorization_response_iss_parameter_supported": True,
        }
    )
