"""Newsletters from a mailbox. Each list is a stream, and the stream with no selector watches for them."""

import asyncio
import re
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from headwater import clock
from headwater.protocols.base import SourceConfig
from headwater.protocols.imap.options import ImapOptions
from headwater.protocols.synced import NO_HEADERS, Headers, NotAsked, Snapshot, SyncedProtocol
from headwater.timeline.contract import Capabilities, Selector

if TYPE_CHECKING:
    from headwater.protocols.imap.reading import FolderReader

_SELECTOR = re.compile(r"all|(?:list|from):\S{1,255}")
# Providers lock an account after many wrong passwords, so one is not repeated for this long.
_PAUSE, _PAUSE_WHEN_FORCED = 15 * clock.MINUTE, clock.MINUTE


class Imap(SyncedProtocol):
    title = "Newsletters by IMAP"
    template = """\
protocol: imap
host: imap.example.org
username: ada@example.org
# The password. Many providers want an app password.
apiKey: "{{secret:mail-password}}"
# Everyone in the project can read all the mail in this folder. Nothing in it is changed.
folder: Newsletters
# tls (port 993), or starttls (port 143).
# security: tls
# port: 993
# With true, opening a mail loads its remote pictures, which tells the sender that it was read.
# remotePictures: false
"""
    Options = ImapOptions
    needs_base_url = False
    finds_streams = True
    selector_help = "list: and a List-Id, from: and a sender's address, or all for the whole folder."

    def __init__(self, config: SourceConfig) -> None:
        super().__init__(config)
        # Providers allow few connections to an account.
        self._connecting = asyncio.Lock()
        # The last password that was refused, when, and in which words.
        self._refused = "", 0, ""

    async def capabilities(self) -> Capabilities:
        return Capabilities(
            selector_mode="FREEFORM",
            pushdown_since=True,
            supports_newer_direction=True,
            carries_full_body=True,
            max_page_size=200,
        )

    async def selectors(self) -> list[Selector]:
        return [Selector("all", "All mail in the folder")]

    def check_selector(self, selector: str) -> str | None:
        if _SELECTOR.fullmatch(selector) and selector == selector.lower():
            return None
        return f"Each list is followed by itself. To name a stream, write in lower case {self.selector_help}"

    def host(self, selector: str) -> str:
        return str(self.config.options.server[0])

    async def poll(
        self, selector: str, state: Mapping[str, Any], *, forced: bool = False, headers: Headers = NO_HEADERS
    ) -> Snapshot:
        from headwater.protocols.imap.connection import WrongPassword

        if not (password := await self.config.credential()):
            raise NotAsked(f"The source {self.config.id} needs the mailbox's password as apiKey.", "REFUSED")
        async with self._connecting:
            refused, at, message = self._refused
            if refused == password and clock.now() < at + (_PAUSE_WHEN_FORCED if forced else _PAUSE):
                raise WrongPassword(message, "REFUSED")
            try:
                return await asyncio.to_thread(self._poll, selector, state, password)
            except WrongPassword as error:
                self._refused = password, clock.now(), error.message
                raise

    def _poll(self, selector: str, state: Mapping[str, Any], password: str) -> Snapshot:
        from headwater.protocols.imap.connection import open_mailbox

        with open_mailbox(self.config.options, password, self.config.private_hosts) as mailbox:
            return (
                self._reader.mails(mailbox, selector, state)
                if selector
                else self._reader.lists(mailbox, state)
            )

    @cached_property
    def _reader(self) -> "FolderReader":
        from headwater.protocols.imap.reading import FolderReader

        return FolderReader()
