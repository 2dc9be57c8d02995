import json

from tests.support.items import entry, follow_streams, store


async def test_it_prints_the_sections_and_marks_only_when_asked(app, grant, headwater):
    wire, blog = await follow_streams(app, grant, 2)
    await store(app, grant, wire, *(entry(f"wire {n}", n) for n in range(12)))
    await store(app, grant, blog, entry("An \x1b[31messay"))
    printed = await headwater("catch-up")
    assert printed.startswith("13 unread\n") and "An  [31messay" in printed and "12  Paper 0" in printed
    assert json.loads(await headwater("catch-up all --json --done"))["total"] == 13
    assert await headwater("catch-up") == "0 unread\n"
