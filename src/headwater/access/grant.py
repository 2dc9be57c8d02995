"""What a caller may do."""

from collections.abc import Iterable
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from headwater.errors import Forbidden

Scope = Literal[
    "feeds:read", "feeds:write", "catalog:read", "catalog:write", "runs:write", "signals:write", "admin"
]
ALL_SCOPES: frozenset[Scope] = frozenset(get_args(Scope))


class Grant(Struct, frozen=True, kw_only=True):
    project_id: int
    project: str
    scopes: frozenset[Scope]
    # Who acts, as the audit trail names them: `user:ada`, `token:laptop`, `feed:buy`, `operator`.
    actor: str
    # The person and the token behind it, where there is one.
    user_id: int | None = None
    token_id: int | None = None
    # The operator runs the installation, and so may name private hosts and folders.
    operator: bool = False
    # It is set while a run acts: a model is reading, and what it reads may be hostile.
    run_id: str | None = None
    feed_id: int | None = None

    def allows(self, scope: Scope) -> bool:
        return scope in self.scopes

    def narrowed(self, scopes: Iterable[str], **changes: Any) -> "Grant":
        """For a token, a key or a run, which acts for its owner with no more than `scopes`.

        It belongs to one project, so not even the operator's own runs the installation.
        """
        return replace(self, scopes=self.scopes.intersection(scopes), operator=False, **changes)

    def require(self, scope: Scope) -> None:
        if scope not in self.scopes:
            raise Forbidden(f"This needs the scope {scope}, which {self.actor} does not have.")
