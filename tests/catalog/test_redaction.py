import pytest

from headwater.catalog.export import to_markdown
from headwater.catalog.redaction import HIDDEN_TITLE, NOTICE
from headwater.feeds.search import Wanted
from tests.support.items import block, entry, follow_streams, store

BAD, GOOD, GONE = "https://www.spam.example/caf%C3%A9", "https://news.example/ferry", "https://old.example/1"
# It is laid out as version 0.1.0 wrote a digest, which kept no list of its entries.
OLD_DIGEST = f"""Miracle pills were praised, and a ferry stopped.

## Entries

- [Miracle pills]({BAD}) · Paper 0
- [Ferry stops]({GOOD}) · Paper 0
- [Long expired]({GONE}) · Paper 0
"""


@pytest.fixture
async def mint(app, grant):
    (paper,) = await follow_streams(app, grant)
    pills = entry("Miracle pills", url="https://www.spam.example/café", author="Mallory")
    await store(app, grant, paper, pills, entry("Ferry stops", url=GOOD))

    async def mint(title, markdown, **options):
        allowed = {BAD, GOOD, GONE}
        return await app.catalog.mint(grant, title=title, markdown=markdown, allowed_urls=allowed, **options)

    return mint


@pytest.mark.parametrize("policy", [{"blockedHosts": "spam.example"}, {"blockedAuthors": "mallory"}])
async def test_an_old_digest_loses_what_is_blocked_until_the_block_is_lifted(app, grant, mint, policy):
    async def is_found_by(word):
        return bool((await app.search.find(grant, Wanted(q=word, kind="digest"))).items)

    written = await mint("Morning", OLD_DIGEST, kind="digest")
    assert await is_found_by("pills")
    block(app, **policy)
    assert not await is_found_by("pills") and not await is_found_by("prais*")
    item = await app.catalog.get(grant, written.id)
    found = await app.search.find(grant, Wanted(q="ferry"))
    assert written.id in [one.id for one in found.items]
    for output in (repr(item), repr(found), to_markdown(item)):
        assert "pills" not in output and "spam.example" not in output and "Ferry stops" in output
    assert NOTICE in item.body
    # Nothing says any more who wrote the expired entry.
    assert ("Long expired" in item.body) == ("blockedHosts" in policy)

    block(app)
    assert (await app.catalog.get(grant, written.id)).body == written.body
    assert await is_found_by("pills") and not await is_found_by("blocked")


async def test_a_note_is_judged_by_the_entries_that_it_cites_and_the_names_that_it_spells(app, grant, mint):
    notes = [
        await mint("Cures", f"See {GONE}", cites=[entry("Old", url=GONE, source="rss", author="Mallory")]),
        await mint("What Mallory thinks", f"Mallory likes pills.\n\nAnd [a ferry]({GOOD}) stopped."),
        await mint("Boats", f"A quiet day.\n\nSee {GONE}", cites=[entry("Old", url=GONE, source="rss")]),
    ]
    block(app, blockedAuthors="mallory")
    cures, thoughts, boats = [await app.catalog.get(grant, note.id) for note in notes]
    assert (cures.title, cures.summary) == (HIDDEN_TITLE, NOTICE)
    assert (thoughts.title, thoughts.summary) == (HIDDEN_TITLE, "And a ferry stopped.")
    assert boats == notes[2]
