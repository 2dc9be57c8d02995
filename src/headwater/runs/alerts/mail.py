"""A message as an email, sent through the same address guard as every other connection."""

import asyncio
import socket
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate

import aiosmtplib
from aiohappyeyeballs import start_connection

from headwater.errors import Unavailable
from headwater.net.client import TIMEOUT, NetError
from headwater.net.guard import PrivateAddress, public_socket
from headwater.runs.alerts.formats import WORD_JOINER, as_text, subject
from headwater.runs.alerts.message import Message, Refused
from headwater.runs.alerts.webhook import Destination, Webhook

_MAX_LISTED = 100
_MAX_BYTES = 1024 * 1024


async def send_mail(destination: Destination, message: Message) -> None:
    webhook, host = destination.webhook, destination.url.raw_host
    tls_at_once = destination.url.scheme == "smtps"
    try:
        client = aiosmtplib.SMTP(
            sock=await _connect(destination, 465 if tls_at_once else 587),
            hostname=host,
            username=webhook.username or None,
            password=webhook.password or None,
            use_tls=tls_at_once,
            # Left to its default, the library would send in clear text to a server that offers no STARTTLS.
            start_tls=webhook.tls and not tls_at_once,
            timeout=TIMEOUT,
        )
        with closing(client):
            await client.connect()
            await client.send_message(_compose(webhook, message))
            # The mail is accepted, so a failure to say goodbye must not have it sent again.
            with suppress(aiosmtplib.SMTPException, OSError):
                await client.quit()
    except aiosmtplib.SMTPRecipientsRefused as error:
        raise _answered(error.recipients[0]) from None
    except aiosmtplib.SMTPResponseException as error:
        raise _answered(error) from None
    except PrivateAddress:
        raise NetError(f"{host} is a private address.", "private") from None
    except OSError as error:
        raise Unavailable(f"Could not reach {host}: {str(error) or 'it did not answer in time.'}") from None
    except aiosmtplib.SMTPException as error:
        raise Refused(f"Could not send through {host}: {error.message}") from None


async def _connect(destination: Destination, usual_port: int) -> socket.socket:
    url, loop = destination.url, asyncio.get_running_loop()
    async with asyncio.timeout(TIMEOUT):
        found = await loop.getaddrinfo(url.raw_host, url.explicit_port or usual_port, type=socket.SOCK_STREAM)
        try:
            return await start_connection(
                found, socket_factory=None if destination.may_be_private else public_socket
            )
        except OSError as error:
            # The failures of several addresses come back as one plain error.
            raise (PrivateAddress() if "private address" in str(error) else error) from None


def _compose(webhook: Webhook, message: Message) -> EmailMessage:
    mail = EmailMessage()
    mail["From"], mail["To"] = f"Headwater <{webhook.sender}>", webhook.to
    # The library decodes an encoded word, which could hold a line break and so a header of its own.
    mail["Subject"] = subject(message).replace("=?", f"={WORD_JOINER}?")
    mail["Date"] = formatdate(usegmt=True)
    mail["Message-ID"] = f"<{message.id}@{webhook.sender.rpartition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"
    if message.digest:
        mail.set_content(message.digest["text"], cte="quoted-printable")
        mail.add_alternative(message.digest["html"], subtype="html", cte="quoted-printable")
    else:
        mail.set_content(as_text(message, _MAX_BYTES, listed=_MAX_LISTED), cte="quoted-printable")
    return mail


def _answered(error: aiosmtplib.SMTPResponseException) -> Refused | Unavailable:
    told = f"The mail server answered {error.code}: {error.message}"
    return Refused(told) if error.code >= 500 else Unavailable(told)
