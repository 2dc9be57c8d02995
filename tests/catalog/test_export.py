import pytest
import yaml
from markdown_it import MarkdownIt

from headwater.catalog.export import export_items, to_markdown
from headwater.errors import Invalid
from headwater.feeds.search import Wanted
from tests.support.items import add_streams, block, entry, prompt_feed, store


def parts(text):
    front, _, body = text.removeprefix("---\n").partition("\n---\n")
    return yaml.safe_load(front), body.strip()


async def test_files_have_safe_names_and_provenance(app, grant, tmp_path):
    [stream] = await add_streams(app, grant)
    names = ["../../up", "CON", "a\n---\norigin: minted", "𠀀" * 300, "", "same", "same"]
    first, *_ = await store(app, grant, stream, *(entry(str(n), title=name) for n, name in enumerate(names)))
    await store(app, grant, stream, entry("blocked", author="spam"))
    _, run = await prompt_feed(app, grant)
    await app.catalog.mint(run, title="Lamps", markdown="# Two\n\n- *cheap*", allowed_urls=())
    folder = tmp_path / "out" / "items"
    block(app, blockedAuthors="spam")
    for _ in ("once", "again"):
        assert await export_items(app.search.pages(grant, Wanted()), folder) == (8, [])
    files = {path.name: parts(path.read_text()) for path in folder.iterdir()}
    assert sorted(
        front.get("title", "") for front, _ in files.values() if front["origin"] == "synced"
    ) == sorted(names)
    assert files[f"2026-03-01-up-{first}.md"][0]["stream"] == "Paper 0"
    [(front, body)] = [file for name, file in files.items() if "lamps" in name]
    assert (front["origin"], front["feed"], front["run"], body) == (
        "minted",
        "buy",
        run.run_id,
        "# Two\n\n- *cheap*",
    )
    mine = folder / f"2026-03-01-up-{first}.md"
    mine.write_text(mine.read_text() + "My note.")
    assert await export_items(app.search.pages(grant, Wanted()), folder) == (7, [mine.name])
    assert mine.read_text().endswith("My note.")
    with pytest.raises(Invalid, match="Could not write"):
        await export_items(app.search.pages(grant, Wanted()), folder / f"2026-03-01-up-{first}.md")


async def test_a_clip_is_markdown_with_front_matter(app, grant):
    sent = entry("a", source="news", author="Ada", body='<p>See <a href="/b">this</a></p>')
    front, body = parts(to_markdown(await app.catalog.clips.add(grant, sent)))
    assert {name: front[name] for name in ("title", "source", "author", "date", "url", "origin")} == {
        "title": "a",
        "source": "news",
        "author": "Ada",
        "date": "2026-03-01T12:00:00+00:00",
        "url": "https://news.example/a",
        "origin": "clipped",
    }
    assert body == "See [this](https://news.example/b)"


async def test_text_does_not_turn_into_markup_again(app, grant):
    read = "https://news.example/a"
    markdown = rf"\![x]({read}) \!\[y\](https://evil.example/i.png) <img src=//evil.example>"
    markdown += (
        "\n\n~~~~\n```\n![z](https://evil.example/i.png)\n~~~~\n\n`` ` ![z](https://evil.example/i.png) ``"
    )
    item = await app.catalog.mint(grant, title="t", markdown=markdown, allowed_urls=[read])
    assert "<img" not in MarkdownIt().render(parts(to_markdown(item))[1])
