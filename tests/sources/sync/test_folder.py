import mailbox
import os

import pytest

from headwater.errors import NotFound
from headwater.feeds.search import Wanted
from headwater.protocols import folder as folder_module

MAIL = b"""From: =?iso-8859-1?q?Ren=E9?= <rene@example.org>\r
Subject: =?utf-8?b?Q2Fmw6k=?=\r
Date: Tue, 05 Mar 2024 11:00:00 +0100\r
Content-Type: text/plain; charset=iso-8859-1\r
Content-Transfer-Encoding: quoted-printable\r
\r
Cr=E8me <b>\r
"""


def pdf(text):
    content = f"BT /F1 12 Tf ({text}) Tj ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/Contents 4 0 R"
        "/Resources<</Font<</F1<</Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
        f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
    ]
    document, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(document):010} 00000 n \n"
        document += f"{number} 0 obj\n{body}\nendobj\n"
    return f"{document}{table}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n{len(document)}\n%%EOF\n".encode()


def declare(settings, path):
    (settings.home / "sources" / "notes.yaml").write_text(f"protocol: folder\npath: {path}\n")


@pytest.fixture
def folder(tmp_path, settings):
    (tmp_path / "notes" / "deep").mkdir(parents=True)
    declare(settings, tmp_path / "notes")
    return tmp_path / "notes"


@pytest.fixture
def read(reader, advance):
    async def by_title():
        advance(2)
        page = await reader.page("", source="notes")
        return {entry.title: entry for entry in page.items}, " ".join(note.message for note in page.notes)

    return by_title


async def test_each_kind_of_file(app, grant, folder, read):
    files = {
        "a.md": b"\xef\xbb\xbf# Knots\r\n\r\nThe *bowline*<script>x()</script>",
        "deep/b.markdown": b"---\ntitle: Tides\ndate: 2024-03-01\n---\nHigh water",
        "Log 100%.TXT": "1 < 2 café\0".encode("utf-16"),
        "c.html": b"<meta charset=latin1><title>Caf\xe9s</title><p onclick=x()>Open",
        "invoice.pdf": pdf("Forty euros"),
        "d.eml": MAIL,
        os.fsdecode(b"caf\xe9.png"): b"\x89PNG",
        "ignored.zip": b"",
    }
    for name, data in files.items():
        (folder / name).write_bytes(data)
    entries, notes = await read()
    assert not notes
    assert {title: (entry.kind, entry.summary) for title, entry in entries.items()} == {
        "Knots": ("text", "The bowline"),
        "Tides": ("text", "High water"),
        "Log 100%": ("text", "1 < 2 café"),
        "Cafés": ("html", "Open"),
        "invoice": ("pdf", "Forty euros"),
        "Café": ("email", "Crème <b>"),
        "caf\ufffd": ("image", None),
    }
    assert not any("x()" in (entry.body or "") for entry in entries.values())
    assert (entries["Café"].author, entries["Café"].published_at.hour) == ("René <rene@example.org>", 10)
    assert await app.articles.file(grant, entries["caf\ufffd"].id) == (b"\x89PNG", "image/png")
    assert [entry.title for entry in (await app.search.find(grant, Wanted(q="euros", kind="pdf"))).items] == [
        "invoice"
    ]


async def test_a_maildirs_mail_stays_one_item_while_its_file_is_renamed(app, grant, folder, read):
    box = mailbox.Maildir(folder / "mail")
    key = box.add(MAIL)
    box.add_folder("Lists").add(b"Subject: In a subfolder\n\nHello")
    box.add_folder("Trash").add(b"Subject: Thrown away\n\nHello")
    (folder / "mail" / "tmp" / "half.eml").write_bytes(b"Subject: Still being delivered\n\n")
    before, notes = await read()
    assert (set(before), notes) == ({"Café", "In a subfolder"}, "")
    seen = (folder / "mail" / "new" / key).rename(folder / "mail" / "cur" / f"{key}:2,S")
    assert (await read())[0]["Café"].id == before["Café"].id
    assert await app.articles.file(grant, before["Café"].id) == (seen.read_bytes(), "message/rfc822")
    seen.rename(f"{seen}T")
    assert set((await read())[0]) == {"In a subfolder"}


async def test_changes_and_deletions_are_followed_without_rereading_the_rest(folder, read, monkeypatch):
    for name in "abc":
        (folder / f"{name}.txt").write_text(name)
    before, _ = await read()
    opened, real = [], folder_module._read
    monkeypatch.setattr(folder_module, "_read", lambda *place: opened.append(place[-1]) or real(*place))
    (folder / "a.txt").write_text("changed")
    (folder / "b.txt").unlink()
    after, _ = await read()
    assert {title: (e.id, e.summary) for title, e in after.items()} == {
        "a": (before["a"].id, "changed"),
        "c": (before["c"].id, "c"),
    }
    assert opened == ["a.txt"]


async def test_a_missing_or_emptied_folder_deletes_nothing(folder, read):
    (folder / "a.txt").write_text("a")
    before, _ = await read()
    away = folder.rename(folder.with_name("away"))
    entries, notes = await read()
    assert entries.keys() == {"a"} and "missing" in notes
    folder.mkdir()
    entries, notes = await read()
    assert entries.keys() == {"a"} and "suddenly empty" in notes
    away.rename(folder)
    entries, notes = await read()
    assert entries["a"].id == before["a"].id and not notes


async def test_a_bad_file_is_named_and_stops_nothing(folder, read):
    (folder / "a.pdf").write_bytes(pdf("Cut")[:99])
    (folder / "b.txt").write_text("b")
    with (folder / "c.txt").open("wb") as huge:
        huge.truncate(folder_module.MAX_FILE_BYTES + 1)
    entries, notes = await read()
    assert entries.keys() == {"b"} and "a.pdf (it is damaged), c.txt (it is larger than 50 MB" in notes
    (folder / "a.pdf").write_bytes(pdf("Whole"))
    (folder / "c.txt").unlink()
    entries, notes = await read()
    assert entries.keys() == {"a", "b"} and not notes


async def test_links_hidden_files_and_pipes_are_not_read(app, grant, tmp_path, folder, read):
    (outside := tmp_path / "outside").mkdir()
    for path in (outside / "a.txt", folder / ".hidden.txt", folder / "deep" / "a.txt"):
        path.write_text("text")
    (folder / "link.txt").symlink_to(outside / "a.txt")
    (folder / "linked").symlink_to(outside)
    os.mkfifo(folder / "pipe.txt")
    entries, _ = await read()
    assert [entry.extras["path"] for entry in entries.values()] == ["deep/a.txt"]
    (folder / "deep").rename(tmp_path / "moved")
    (folder / "deep").symlink_to(outside)
    with pytest.raises(NotFound):
        await app.articles.file(grant, entries["a"].id)


async def test_the_home_is_never_read(app, grant, tmp_path, settings, read):
    (settings.home / "sources" / "secret.txt").write_text("secret")
    (tmp_path / "a.txt").write_text("a")
    (tmp_path / "door").symlink_to(settings.home)
    declare(settings, tmp_path / "door" / "sources")
    entries, notes = await read()
    assert not entries and "home" in notes
    declare(settings, tmp_path)
    await app.sources.of(grant.project_id, refresh=True)
    assert (await read())[0].keys() == {"a"}


async def test_a_large_folder_is_synced_in_parts_without_any_feed(app, grant, folder, monkeypatch):
    monkeypatch.setattr(folder_module, "_PART_LENGTH", 1)
    for name in "abc":
        (folder / f"{name}.txt").write_text(name)
    await app.subscriptions.registry.register_mirrors()
    await app.subscriptions.registry.register_mirrors()
    await app.sync.poll_due()
    assert len((await app.search.find(grant, Wanted())).items) == 3
