"""Which requests enter the audit trail: every change and every refusal."""

from starlette.requests import Request

from headwater.access.audit import outcome_of
from headwater.access.grant import Grant
from headwater.app import App
from headwater.errors import HeadwaterError
from headwater.web.auth import bearer_of


def audit_as(request: Request, grant: Grant) -> None:
    """Has this request recorded under `grant`, although its route does not count as a change."""
    request.scope["audited"] = grant


async def record(request: Request, error: HeadwaterError | None, *, changes: bool, is_public: bool) -> None:
    scope = request.scope
    app: App = request.app
    refused = error is not None and outcome_of(error) == "denied"
    if not (changes or refused or "audited" in scope):
        return
    grant = scope.get("audited") or scope.get("grant")
    if grant is None:
        # Someone who has only not signed in yet has tried no credential.
        if not (refused and (is_public or bearer_of(request) or "key" in request.query_params)):
            return
        grant = await app.access.grants.stranger()
    # The pattern stands for the path, which can hold a credential.
    action = f"{request.method} {scope['route'].path}"
    await app.access.audit.record_request(grant, action, scope.get("fields", {}) | request.path_params, error)
