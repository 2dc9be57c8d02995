from datetime import UTC, datetime

from playwright.async_api import expect
from sqlalchemy import select

from headwater.store.tables.reading import last_visits
from tests.support.model import judges, scripted_model
from tests.support.runs import run_to_end, until


async def test_a_new_feed_asks_one_question_at_a_time_and_each_answer_picks_again(
    app, grant, settings, serve, operator, ode, save
):
    for title in ("Ferry delayed", "Harbour <b>dredging</b> starts", "Harbour <b>dredging</b> has started"):
        ode.add("quay", title, datetime.now(UTC), title=title)
    await scripted_model(serve, settings, judges(lambda story, topic: "Ferry" in story))
    await save("picks", "news:quay", prompt="Ferry")
    await run_to_end(app, grant, "picks", app.sift.run)
    assert "dredging" not in (await operator.open("/picks")).text
    assert (await operator.open("/picks?teach=1")).titles == ["Ferry delayed"]
    assert "Does this belong here?" in operator.text and "dredging" in operator.text
    assert "1 answer so far" in (await operator.press("Yes")).text
    assert len((await operator.open("/picks")).titles) == 3
    await (await operator.open("/-/feeds/picks/verdicts")).press("No")
    assert "nothing to ask" in (await operator.press("No")).text
    assert len((await operator.open("/picks")).titles) == 1


async def test_an_answer_takes_away_the_count_of_picks_since_the_last_visit(
    app, grant, settings, serve, operator, browse, ode, save
):
    await scripted_model(serve, settings, judges(lambda story, topic: "Ferry" in story))
    await save("picks", "news:quay", prompt="Ferry")

    async def arrive(title):
        ode.add("quay", title, datetime.now(UTC), title=title)
        await run_to_end(app, grant, "picks", app.sift.run)

    await arrive("Ferry delayed")
    await operator.open("/picks")
    # The visit is written down after its page has gone out.
    await until(lambda: app.db.read(lambda connection: connection.scalar(select(last_visits.c.number))))
    await arrive("Ferry sold")
    page = await browse("/picks?teach=1")
    await expect(page.get_by_text("1 new since your last visit")).to_be_visible()
    await page.locator("#teach-no").click()
    await expect(page.get_by_text("since your last visit")).to_have_count(0)
