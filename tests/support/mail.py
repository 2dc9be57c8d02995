"""Mail, and a real Dovecot to keep it in."""

import os
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from email.message import EmailMessage
from pathlib import Path

from imapclient import IMAPClient

from tests.support.needs import missing, program
from tests.support.ports import free_port

PASSWORD = "high-tide"
_CONFIGURATION = """\
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{folder}/cert
ssl_key = <{folder}/key
mail_location = maildir:{folder}/mail/%u
mail_fsync = never
auth_failure_delay = 0
passdb {{
  driver = static
  args = password={password} nodelay=y
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup
}}
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {plain}
  }}
  inet_listener imaps {{
    port = {tls}
  }}
}}
"""


def mail(subject, html="<p>Hello</p>", sender="Ada <ada@example.org>", list_id=None, **headers):
    message = EmailMessage()
    given = {
        "Subject": subject,
        "From": sender,
        "List-Id": list_id,
        "Message-ID": f"<{uuid.uuid4()}@example.org>",
    }
    for name, value in (given | headers).items():
        if value:
            message[name] = value
    message.set_content(html, subtype="html")
    return message


class Account:
    """A new mailbox on the server, as its owner's mail program sees it."""

    def __init__(self, server):
        self.server, self.name = server, uuid.uuid4().hex
        self.client = IMAPClient("127.0.0.1", server["plain"], ssl=False)
        self.client.login(self.name, PASSWORD)

    def deliver(self, *messages, folder="INBOX"):
        for message in messages:
            self.client.append(folder, bytes(message))

    def declare(self, settings, **changes):
        """Writes the source `mail`."""
        fields = {
            "protocol": "imap",
            "host": "127.0.0.1",
            "port": self.server["tls"],
            "username": f"'{self.name}'",
            "folder": "INBOX",
            "apiKey": PASSWORD,
            "allowPrivateHosts": "127.0.0.1",
        }
        lines = (f"{name}: {value}\n" for name, value in (fields | changes).items() if value is not None)
        (settings.home / "sources" / "mail.yaml").write_text("".join(lines))


@contextmanager
def dovecot():
    """Gives its ports and its certificate. Any user name signs in with `PASSWORD`."""
    path = program("dovecot")
    if os.geteuid():
        missing("needs root, to start Dovecot")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "mail").mkdir()
        (folder / "mail").chmod(0o777)
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
        subject = "-subj /CN=mail -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(f"openssl {request} {subject}".split(), cwd=folder, check=True, capture_output=True)
        ports = {"plain": free_port(), "tls": free_port()}
        (folder / "conf").write_text(_CONFIGURATION.format(folder=folder, password=PASSWORD, **ports))
        process = subprocess.Popen([path, "-F", "-c", folder / "conf"])
        try:
            while not (folder / "run" / "master.pid").exists():
                assert process.poll() is None
                time.sleep(0.05)
            yield ports | {"certificate": str(folder / "cert")}
        finally:
            process.terminate()
            process.wait()
