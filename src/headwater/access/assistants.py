"""Assistants that a person connected by OAuth.

Each one is a token, so it is listed, revoked and audited like any other, and the feeds that it saved keep
their owner. Nobody holds that token's own secret. The assistant has a short-lived access token, which only
MCP accepts, and a refresh token that is replaced at each use.
"""

import base64
import hashlib

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from headwater import clock
from headwater.access.credential_cache import CredentialCache
from headwater.access.credentials import digest, new_credential
from headwater.access.grant import Grant
from headwater.access.granting import Lease, lease_of, member_grant
from headwater.access.tokens import add_token
from headwater.errors import Unauthenticated
from headwater.json_text import to_json
from headwater.store.database import Database, lock
from headwater.store.tables.access import oauth_codes, oauth_secrets, tokens

ACCESS_PREFIX = "hwa_"
CODE_LIFETIME = 5 * clock.MINUTE
ACCESS_LIFETIME = clock.HOUR
IDLE_LIFETIME = 90 * clock.DAY
# Within this time, a refresh token that comes twice is taken for a retry and not for a theft.
_RETRY_WINDOW = clock.MINUTE


class Consent(Struct, frozen=True, kw_only=True):
    client_id: str
    name: str
    redirect_uri: str
    code_challenge: str
    scopes: list[str]


class Issued(Struct, frozen=True):
    grant: Grant
    access_token: str
    refresh_token: str


class Assistants:
    """The methods that issue tokens return None for a credential that is not valid for this client."""

    def __init__(self, db: Database, cache: CredentialCache) -> None:
        self._db = db
        self._cache = cache

    async def create_code(self, grant: Grant, consent: Consent) -> str:
        code = new_credential("hwc")
        addition = insert(oauth_codes).values(
            hash=digest(code),
            project_id=grant.project_id,
            user_id=grant.user_id,
            consent=to_json(consent),
            expires_at=clock.now() + CODE_LIFETIME,
        )
        await self._db.change(addition)
        return code

    async def redeem_code(self, client_id: str, code: str, verifier: str, redirect_uri: str) -> Issued | None:
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        own = oauth_codes.c.hash == digest(code)

        def redeem(connection: Connection) -> Issued | None:
            lock(connection, "oauth")
            row = connection.execute(
                select(oauth_codes).where(own, oauth_codes.c.expires_at > clock.now())
            ).first()
            grant = member_grant(connection, row.project_id, row.user_id) if row else None
            if row is None or grant is None:
                return None
            consent = msgspec.json.decode(row.consent, type=Consent)
            same_client = (consent.client_id, consent.code_challenge) == (client_id, challenge)
            if not same_client or redirect_uri not in ("", consent.redirect_uri):
                return None
            if row.token_id:
                connection.execute(delete(tokens).where(tokens.c.id == row.token_id))
                return None
            token_id = add_token(connection, grant, consent.name, new_credential("hwt"), consent.scopes)
            connection.execute(update(oauth_codes).where(own).values(token_id=token_id))
            return _issue(connection, row.project_id, token_id, client_id, None)

        return await self._db.write(redeem)

    async def refresh(self, client_id: str, refresh_token: str) -> Issued | None:
        given = digest(refresh_token)

        def rotate(connection: Connection) -> Issued | None:
            lock(connection, "oauth")
            query = select(oauth_secrets, tokens.c.project_id).join(tokens)
            query = query.where(_has_secret(client_id, given), tokens.c.expires_at > clock.now())
            row = connection.execute(query).first()
            if row and row.refresh_hash == given:
                return _issue(connection, row.project_id, row.token_id, client_id, given)
            if row and row.previous_refresh_hash == given and row.issued_at + _RETRY_WINDOW < clock.now():
                connection.execute(delete(tokens).where(tokens.c.id == row.token_id))
            return None

        return await self._db.write(rotate)

    async def disconnect(self, client_id: str, secret: str) -> Grant | None:
        """Ends the connection that has this access or refresh token, and returns what it held."""

        def remove(connection: Connection) -> Grant | None:
            lease = _lease(connection, _has_secret(client_id, digest(secret)))
            if lease:
                connection.execute(delete(tokens).where(tokens.c.id == lease.grant.token_id))
            return lease.grant if lease else None

        return await self._db.write(remove)

    async def grant_for(self, access_token: str) -> Grant:
        lease = await self._cache.get(_by_access_hash, digest(access_token))
        if lease is None or lease.expired:
            raise Unauthenticated(
                "This access token has expired or was revoked. Refresh it, or connect again."
            )
        return lease.grant

    async def tidy(self) -> None:
        await self._db.change(delete(oauth_codes).where(oauth_codes.c.expires_at <= clock.now()))


def _has_secret(client_id: str, secret_hash: str) -> ColumnElement[bool]:
    held = oauth_secrets.c
    return (held.client_id == client_id) & (
        (held.access_hash == secret_hash)
        | (held.refresh_hash == secret_hash)
        | (held.previous_refresh_hash == secret_hash)
    )


def _issue(
    connection: Connection, project_id: int, token_id: int, client_id: str, previous_hash: str | None
) -> Issued | None:
    access, refresh, now = new_credential("hwa"), new_credential("hwr"), clock.now()
    connection.execute(update(tokens).where(tokens.c.id == token_id).values(expires_at=now + IDLE_LIFETIME))
    connection.execute(delete(oauth_secrets).where(oauth_secrets.c.token_id == token_id))
    connection.execute(
        insert(oauth_secrets).values(
            token_id=token_id,
            client_id=client_id,
            access_hash=digest(access),
            refresh_hash=digest(refresh),
            previous_refresh_hash=previous_hash,
            issued_at=now,
        )
    )
    lease = lease_of(connection, project_id, None, token_id)
    return Issued(lease.grant, access, refresh) if lease else None


def _by_access_hash(connection: Connection, access_hash: str) -> Lease | None:
    return _lease(connection, oauth_secrets.c.access_hash == access_hash)


def _lease(connection: Connection, condition: ColumnElement[bool]) -> Lease | None:
    row = connection.execute(select(oauth_secrets, tokens.c.project_id).join(tokens).where(condition)).first()
    held = lease_of(connection, row.project_id, None, row.token_id) if row else None
    return Lease(held.grant, row.issued_at + ACCESS_LIFETIME) if row and held else None
