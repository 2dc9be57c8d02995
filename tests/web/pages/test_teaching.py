from datetime import UTC, datetime

from tests.support.model import judges, scripted_model
from tests.support.runs import run_to_end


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
