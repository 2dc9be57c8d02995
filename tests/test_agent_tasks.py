from evaluation import agent_tasks
from tests.support.model import follows_a_lead, scripted_model


async def test_only_a_feed_with_just_the_wanted_stories_counts_as_solved(app, serve, capsys, monkeypatch):
    monkeypatch.setattr(agent_tasks, "TASKS", agent_tasks.TASKS[:2])
    await scripted_model(serve, app.settings, follows_a_lead(["earthquake"], lambda story: "quake" in story))
    await agent_tasks.print_table(app.models, ["led"])
    table = capsys.readouterr().out
    assert "| Find news about earthquakes | yes |" in table and "**1 of 2**" in table
