"""Everything that decides who may do what, in one object."""

from headwater.access.assistants import Assistants
from headwater.access.attempts import Attempts
from headwater.access.audit import Audit
from headwater.access.credential_cache import CredentialCache
from headwater.access.feed_keys import FeedKeys
from headwater.access.granting import Grants
from headwater.access.keyring import Keyring
from headwater.access.limiter import Limiter
from headwater.access.logins import Logins
from headwater.access.projects import Projects
from headwater.access.secrets import Secrets
from headwater.access.sessions import Sessions
from headwater.access.submissions import Submissions
from headwater.access.tokens import Tokens
from headwater.access.users import Users
from headwater.settings import Settings
from headwater.store.database import Database


class Access:
    def __init__(self, db: Database, settings: Settings) -> None:
        cache = CredentialCache(db)
        self.keyring = Keyring(db, settings)
        self.grants = Grants(db, cache)
        self.projects = Projects(db)
        attempts = Attempts(self.keyring)
        self.users = Users(db, attempts)
        self.sessions = Sessions(db, attempts, cache)
        self.submissions = Submissions(db, self.keyring)
        self.tokens = Tokens(db)
        self.assistants = Assistants(db, cache)
        self.feed_keys = FeedKeys(db, cache)
        self.secrets = Secrets(db, self.keyring)
        self.logins = Logins(db, self.secrets)
        self.audit = Audit(db, settings.keep_audit_days)
        self.limiter = Limiter(settings.calls_per_minute)

    async def tidy(self) -> None:
        await self.sessions.tidy()
        await self.submissions.tidy()
        await self.assistants.tidy()
        await self.audit.tidy()
