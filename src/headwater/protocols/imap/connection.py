"""A folder of a mailbox, opened so that nothing in it can change. Every call blocks."""

import imaplib
import socket
import ssl
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, NamedTuple

from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from headwater.markup import blanked, teaser
from headwater.net.client import TIMEOUT
from headwater.net.guard import PrivateAddress, public_socket
from headwater.protocols.imap.options import ImapOptions
from headwater.protocols.rss.text import clean
from headwater.protocols.synced import NotAsked
from headwater.timeline.contract import SourceError

# Of a larger mail, this much is read. Its text comes before its attachments.
MAX_MAIL_BYTES = 25 * 1024 * 1024
_MAX_SESSION_BYTES = 4 * MAX_MAIL_BYTES
_MAX_SESSION_SECONDS = 180
# Servers limit the length of a command.
_BATCH = 500


class WrongPassword(NotAsked):
    """A refused password is not sent again for a while, so the next poll may come at once."""


class Fetched(NamedTuple):
    uid: int
    data: bytes
    size: int
    received: datetime | None


class Mailbox:
    def __init__(self, client: IMAPClient, options: ImapOptions) -> None:
        self._client = client
        # Read-only is EXAMINE, under which the server itself refuses every change.
        opened = client.select_folder(options.folder, readonly=True)
        # UIDs mean something only while this stays the same.
        self.identity = f"{options.username} {client.host} {options.folder} {opened[b'UIDVALIDITY']}"
        self._count: int = opened[b"EXISTS"]

    def uids_after(self, last: int | None, newest: int) -> list[int]:
        """In order. With no `last`, those of the `newest` mails."""
        if not self._count:
            return []
        if last is None:
            return sorted(self._client.search(f"{max(self._count - newest + 1, 1)}:*"))
        # "9:*" matches the last mail even if its UID is below 9.
        return sorted(uid for uid in self._client.search(f"UID {last + 1}:*") if uid > last)

    def senders(self, uids: Sequence[int]) -> list[Fetched]:
        batches = (uids[start : start + _BATCH] for start in range(0, len(uids), _BATCH))
        return [
            one for batch in batches for one in self._fetch(batch, "BODY.PEEK[HEADER.FIELDS (FROM LIST-ID)]")
        ]

    def mails(self, uids: Sequence[int]) -> list[Fetched]:
        return self._fetch(uids, f"BODY.PEEK[]<0.{MAX_MAIL_BYTES}>")

    def _fetch(self, uids: Sequence[int], part: str) -> list[Fetched]:
        """Without those that were deleted meanwhile."""
        found = self._client.fetch(uids, [part, "RFC822.SIZE", "INTERNALDATE"])
        return [
            Fetched(uid, data, fields.get(b"RFC822.SIZE", 0), fields.get(b"INTERNALDATE"))
            for uid, fields in sorted(found.items())
            for name, data in fields.items()
            if name.startswith(b"BODY[") and isinstance(data, bytes)
        ]


@contextmanager
def open_mailbox(options: ImapOptions, password: str, private_hosts: Collection[str]) -> Iterator[Mailbox]:
    """Any failure, also while it is in use, is a `SourceError` that names the cause."""
    host, port = options.server
    is_named = host in private_hosts or f"{host}:{port}" in private_hosts
    if options.security == "none" and not is_named:
        raise NotAsked(
            "security: none sends the password unencrypted, so it is only for hosts in allowPrivateHosts.",
            "REFUSED",
        )
    try:
        with _Client(options, may_be_private=is_named) as client:
            if options.security == "starttls":
                client.starttls(ssl.create_default_context())
            _sign_in(client, options, password)
            yield _examine(client, options)
    except (OSError, imaplib.IMAP4.error, UnicodeError) as error:
        raise _explain(error, host, port) from None


class _Socket(imaplib.IMAP4):
    """imaplib's connection, behind the address guard and within limits of size and time."""

    def __init__(self, options: ImapOptions, may_be_private: bool) -> None:
        self._tls, self._may_be_private = options.security == "tls", may_be_private
        self._bytes_left, self._deadline = _MAX_SESSION_BYTES, time.monotonic() + _MAX_SESSION_SECONDS
        super().__init__(*options.server)

    def _create_socket(self, timeout: float | None) -> socket.socket:
        *others, last = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        for address in others:
            with suppress(OSError):
                return self._connect_to(address)
        return self._connect_to(last)

    def _connect_to(self, address: Any) -> socket.socket:
        with socket.socket(*address[:3]) if self._may_be_private else public_socket(address) as plain:
            plain.settimeout(TIMEOUT)
            plain.connect(address[4])
            if self._tls:
                return ssl.create_default_context().wrap_socket(plain, server_hostname=self.host)
            return plain.dup()

    def read(self, size: int) -> bytes:
        self._spend(size)
        return super().read(size)

    def readline(self) -> bytes:
        self._spend(len(line := super().readline()))
        return line

    def _spend(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise self.abort(f"more than {_MAX_SESSION_BYTES >> 20} MB was sent, the limit")
        if time.monotonic() > self._deadline:
            raise TimeoutError


class _Client(IMAPClient):  # type: ignore[misc]
    def __init__(self, options: ImapOptions, *, may_be_private: bool) -> None:
        self._connection = _Socket(options, may_be_private)
        super().__init__(*options.server, ssl=options.security == "tls", timeout=TIMEOUT)
        self.normalise_times = False
        # IMAPClient would copy every command and mail to the debug log.
        self._connection.debug = 0

    def _create_IMAP4(self) -> imaplib.IMAP4:
        return self._connection


def _sign_in(client: IMAPClient, options: ImapOptions, password: str) -> None:
    # LOGIN can carry only printable ASCII.
    is_simple = (both := options.username + password).isascii() and both.isprintable()
    try:
        (client.login if is_simple else client.plain_login)(options.username, password)
    except LoginError as error:
        said = _said(blanked(str(error), password))
        if "UNAVAILABLE" in said or "LIMIT" in said or "socket error" in said:
            raise SourceError(f"{client.host} cannot sign anyone in just now ({said}).") from None
        raise WrongPassword(
            f"{client.host} refused the user name or password ({said}). Check username and apiKey. "
            "Many providers want an app password.",
            "REFUSED",
        ) from None


def _examine(client: IMAPClient, options: ImapOptions) -> Mailbox:
    try:
        return Mailbox(client, options)
    except imaplib.IMAP4.abort:
        raise
    except imaplib.IMAP4.error:
        names = teaser(clean(", ".join(str(name) for _, _, name in client.list_folders())))
        message = f"{client.host} cannot open the folder {options.folder}. The mailbox has: {names}."
        raise SourceError(message) from None


def _explain(error: Exception, host: str, port: int) -> SourceError:
    if isinstance(error, PrivateAddress):
        message = f"{host} is a private address. The operator can allow it with allowPrivateHosts."
        return NotAsked(message, "REFUSED")
    if isinstance(error, TimeoutError):
        return SourceError(
            f"{host} did not answer in time on port {port}. Check port and security.", "TIMEOUT"
        )
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = f"its TLS certificate is not valid ({error.verify_message})"
    elif isinstance(error, ssl.SSLError):
        reason = "it does not speak TLS there; try security: starttls"
    elif isinstance(error, socket.gaierror | UnicodeError):
        reason = "its name was not found"
    else:
        reason = _said(getattr(error, "strerror", None) or str(error))
    return SourceError(f"Could not read mail from {host} on port {port}: {reason}.")


def _said(text: str) -> str:
    return teaser(clean(text.removeprefix("b'").removesuffix("'")), 200).rstrip(".")
