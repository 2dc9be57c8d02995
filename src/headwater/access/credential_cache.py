"""What each credential stands for. Every request asks, so the answers are kept until one could differ."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, TypeVarTuple

from cachetools import LRUCache
from sqlalchemy import Connection

from headwater.store.database import Database

T = TypeVar("T")
Args = TypeVarTuple("Args")

_SIZE = 4096


class CredentialCache:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._revision = -1
        self._answers: LRUCache[Hashable, Any] = LRUCache(_SIZE)

    async def get(self, lookup: Callable[[Connection, *Args], T], *args: *Args) -> T:
        """`lookup` is a module-level function that reads only tables marked `CREDENTIALS`."""
        revision = await self._db.revision("credentials")
        if revision != self._revision:
            self._revision, self._answers = revision, LRUCache(_SIZE)
        # A lookup that overlaps a change may be stale, so it writes to the old cache, which nobody reads any
        # more.
        answers, key = self._answers, (lookup, args)
        if key not in answers:
            answers[key] = await self._db.read(lookup, *args)
        answer: T = answers[key]
        return answer
