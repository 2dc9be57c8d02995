from evaluation import cases
from evaluation.__main__ import BASELINES, measures, print_table
from evaluation.cases import Case
from headwater.runs.sift.stories import text_of
from tests.support.model import calls, judges, question, scripted_model


def test_measures():
    assert measures([True, True, False, False], [True, False, True, True]) == (1 / 2, 1 / 3, 2 / 5)
    assert measures([False], [True]) == (0, 0, 0)


async def test_each_method_is_scored_and_a_second_run_asks_nothing(app, serve, settings, tmp_path, capsys):
    entries = cases.own("topics")[0].entries[:4]
    case = Case("space", "Rocket launches", entries, [True, True, False, False])
    strong = judges(lambda story, topic: story == text_of(entries[0])[0])

    def answer(body):
        if "tools" in body:
            return calls(("add_item", {"id": "3"})) if len(body["messages"]) == 2 else "Done."
        return strong if question(body) else "Yes"

    server, tables = await scripted_model(serve, settings, answer), []
    for _ in range(2):
        server.requests.clear()
        await print_table([case], await app.models.for_role("fast"), None, tmp_path / "kept", list(BASELINES))
        tables.append(capsys.readouterr().out)
    assert tables[0] == tables[1] and server.requests == []
    assert "| sift | 1.00 | 0.50 | 0.67 | 0.0% |" in tables[0]
    assert "| baseline: yes-no | 0.50 | 1.00 | 0.67 | 100.0% |" in tables[0]
    assert "| baseline: tool-loop | 0.00 | 0.00 | 0.00 | 50.0% |" in tables[0]
