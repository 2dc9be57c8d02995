"""What is new in a folder, for one stream. A stream's state is the last UID that it has dealt with."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

from cachetools import LRUCache
from msgspec.structs import replace

from headwater.markup import plain_text, teaser
from headwater.protocols.imap.connection import MAX_MAIL_BYTES, Fetched, Mailbox
from headwater.protocols.mail.message import MailingList, fields_of, header, list_of, parse, sender_name
from headwater.protocols.synced import UNDATED, Snapshot
from headwater.timeline.contract import Selector
from headwater.timeline.entry import Entry

# One poll looks at the senders of this many mails: at first, those of the newest.
BACKLOG = 5000
# One poll reads this many mails or bytes. The next goes on from there.
_PART_MAILS = 50
_PART_BYTES = 16 * 1024 * 1024
MAX_LISTS = 500
_WATCH_SECONDS = 120
# A list is polled as soon as it has mail. Its own polls only notice that the mailbox is failing.
_LIST_SECONDS = 3600
_UNKNOWN = MailingList("from:unknown", "Unknown sender")


class _Listed(NamedTuple):
    uid: int
    list: MailingList
    size: int


class FolderReader:
    """It remembers who sent each mail, since every list's stream asks about the same ones."""

    def __init__(self) -> None:
        self._listed: LRUCache[tuple[str, int], _Listed] = LRUCache(2 * BACKLOG)

    def lists(self, mailbox: Mailbox, state: Mapping[str, Any]) -> Snapshot:
        """Finds the lists, and gives no entries. Each is found once, so an unfollowed one stays so."""
        listed, snapshot = self._look(mailbox, state)
        titles, seen = dict(one.list for one in listed), list(state.get("seen", ()))
        new = [Selector(selector, title) for selector, title in titles.items() if _hash(selector) not in seen]
        found = new[: MAX_LISTS - len(seen)]
        seen += [_hash(one.value) for one in found]
        full = f"The folder has mail from {MAX_LISTS} lists and senders, the limit. No more are followed."
        return replace(
            snapshot,
            state={**snapshot.state, "seen": seen},
            found=tuple(found),
            active=tuple(titles),
            next_in=_WATCH_SECONDS,
            warning=full if len(seen) >= MAX_LISTS else None,
        )

    def mails(self, mailbox: Mailbox, selector: str, state: Mapping[str, Any]) -> Snapshot:
        listed, snapshot = self._look(mailbox, state)
        wanted: list[_Listed] = []
        size = 0
        for one in (one for one in listed if selector in ("all", one.list.selector)):
            if len(wanted) == _PART_MAILS or size > _PART_BYTES:
                snapshot = replace(snapshot, state={**snapshot.state, "last": one.uid - 1}, partial=True)
                break
            wanted.append(one)
            size += one.size
        if not wanted:
            return snapshot
        entries = [self._entry(mail) for mail in mailbox.mails([one.uid for one in wanted])]
        title = None if selector == "all" else wanted[-1].list.title
        return replace(snapshot, entries=entries[::-1], title=title)

    def _look(self, mailbox: Mailbox, state: Mapping[str, Any]) -> tuple[list[_Listed], Snapshot]:
        last = state["last"] if state.get("folder") == mailbox.identity else None
        waiting = mailbox.uids_after(last, BACKLOG)
        uids = waiting[:BACKLOG]
        known = {uid: one for uid in uids if (one := self._listed.get((mailbox.identity, uid)))}
        for mail in mailbox.senders([uid for uid in uids if uid not in known]):
            known[mail.uid] = self._listed[mailbox.identity, mail.uid] = _Listed(
                mail.uid, _list(mail), mail.size
            )
        after = {"folder": mailbox.identity, "last": uids[-1] if uids else last or 0}
        return sorted(known.values()), Snapshot(
            entries=None, state=after, next_in=_LIST_SECONDS, partial=len(waiting) > len(uids)
        )

    def _entry(self, mail: Fetched) -> Entry:
        try:
            message = parse(mail.data)
            fields = fields_of(message)
            # A folder that is made anew gives its mails other UIDs, and some senders repeat a Message-ID.
            marks = [header(message, name) for name in ("Message-ID", "Date", "Subject")]
        # The parser raises anything on damaged mail, and one mail must not hold up those after it.
        except Exception:
            body, marks = "<p>Open it in your mail program.</p>", [""]
            fields = {
                "title": "A mail that could not be read",
                "author": "",
                "date": None,
                "url": None,
                "body": body,
            }
        body = fields["body"]
        if mail.size > MAX_MAIL_BYTES:
            body += f"<p><em>Only the first {MAX_MAIL_BYTES >> 20} MB of this mail were read.</em></p>"
        return Entry(
            id=_hash("\n".join(marks) if marks[0] else mail.data),
            kind="email",
            published_at=fields["date"] or mail.received or UNDATED,
            title=fields["title"] or "No subject",
            url=fields["url"] or "",
            summary=teaser(plain_text(body)) or None,
            body=body or None,
            author=sender_name(fields["author"]) or None,
        )


def _hash(value: str | bytes) -> str:
    return blake2b(value.encode() if isinstance(value, str) else value, digest_size=12).hexdigest()


def _list(mail: Fetched) -> MailingList:
    try:
        return list_of(parse(mail.data))
    except Exception:
        return _UNKNOWN
