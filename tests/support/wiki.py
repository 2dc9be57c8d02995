"""A real MediaWiki on loopback. `.ci/install-wiki .cache/mediawiki` unpacks the program.

with running_wiki(folder) as wiki:
    wiki.edit(("Tide mill", "Some text"), ("Talk:Tide mill", "A question"))
    wiki.install(settings, "wiki")
"""

import os
import re
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from tests.support.needs import missing, program

PROGRAM = Path(os.environ.get("HEADWATER_TEST_WIKI") or Path(__file__).parents[2] / ".cache" / "mediawiki")

SETTINGS = """
$wgServer = 'http://' . ( $_SERVER['HTTP_HOST'] ?? '127.0.0.1' );
$wgArticlePath = '/index.php/$1';
$wgPingback = false;
$wgJobRunRate = 0;
$wgCacheDirectory = __DIR__ . '/cache';
"""

# Saves through the wiki's own editing code, many times faster than a request for each edit.
EDIT_SCRIPT = """<?php
require_once getenv( 'MW_INSTALL_PATH' ) . '/maintenance/Maintenance.php';
class Edits extends Maintenance {
    public function execute() {
        $user = User::newFromName( 'Admin' );
        $pages = MediaWiki\\MediaWikiServices::getInstance()->getWikiPageFactory();
        while ( $line = fgets( STDIN ) ) {
            [ $name, $text, $time ] = explode( "\\t", rtrim( $line, "\\n" ) );
            Wikimedia\\Timestamp\\ConvertibleTimestamp::setFakeTime( $time ?: false );
            $title = Title::newFromText( $name );
            $content = ContentHandler::makeContent( $text, $title );
            $pages->newFromTitle( $title )->doUserEditContent( $content, $user, "Wrote $text" );
            DeferredUpdates::doUpdates();
        }
    }
}
$maintClass = Edits::class;
require_once RUN_MAINTENANCE_IF_MAIN;
"""


class Change(NamedTuple):
    time: datetime
    number: int
    namespace: int
    title: str
    revision: int

    @property
    def entry_id(self):
        return f"{self.time:%Y%m%d%H%M%S}-{self.number}"


class Wiki:
    def __init__(self, folder):
        self.folder = folder
        self.url = None
        self.environment = {
            **os.environ,
            "MW_INSTALL_PATH": str(PROGRAM.absolute()),
            "MW_CONFIG_FILE": str(folder / "LocalSettings.php"),
        }

    def php(self, *arguments, stdin=""):
        done = subprocess.run(
            [program("php"), *arguments], input=stdin, env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def edit(self, *edits):
        """Each edit is (title, text), or (title, text, the time at which it is made)."""
        lines = (f"{title}\t{text}\t{f'{at[0]:%Y%m%d%H%M%S}' if at else ''}\n" for title, text, *at in edits)
        self.php(self.folder / "edits.php", stdin="".join(lines))

    def delete(self, title):
        self.php(PROGRAM / "maintenance" / "deleteBatch.php", "-u", "Admin", stdin=title)

    def changes(self):
        """Edits and new pages, newest first, read from the wiki's database and not through its API."""
        with closing(sqlite3.connect(self.folder / "my_wiki.sqlite")) as database:
            rows = database.execute(
                "SELECT CAST(rc_timestamp AS TEXT), rc_id, rc_namespace, CAST(rc_title AS TEXT), "
                "rc_this_oldid FROM recentchanges WHERE rc_type IN (0, 1)"
            ).fetchall()
        changes = [Change(datetime.strptime(at, "%Y%m%d%H%M%S").replace(tzinfo=UTC), *r) for at, *r in rows]
        return sorted(changes, reverse=True)

    def install(self, settings, source_id="wiki"):
        document = f"protocol: wikipedia\nbaseUrl: {self.url}\napiPath: /api.php\n"
        (settings.home / "sources" / f"{source_id}.yaml").write_text(document)


@contextmanager
def running_wiki(folder):
    if not (PROGRAM / "api.php").exists():
        missing("needs MediaWiki: run .ci/install-wiki .cache/mediawiki, or set HEADWATER_TEST_WIKI")
    folder.mkdir(parents=True, exist_ok=True)
    wiki = Wiki(folder)
    wiki.php(
        *(PROGRAM / "maintenance" / "install.php", "--dbtype=sqlite", f"--dbpath={folder}"),
        *(f"--confpath={folder}", "--scriptpath=", "--pass=local-test-only-pw", "TestWiki", "Admin"),
    )
    with (folder / "LocalSettings.php").open("a") as settings:
        settings.write(SETTINGS)
    (folder / "edits.php").write_text(EDIT_SCRIPT)
    log = folder / "php.log"
    command = [program("php"), "-d", "opcache.enable_cli=1", "-S", "127.0.0.1:0", "-t", PROGRAM]
    with log.open("w") as output, subprocess.Popen(command, env=wiki.environment, stderr=output) as server:
        try:
            while not (started := re.search(r"http://127\.0\.0\.1:\d+(?=\))", log.read_text())):
                assert server.poll() is None, log.read_text()
                time.sleep(0.02)
            wiki.url = started[0]
            yield wiki
        finally:
            server.terminate()
