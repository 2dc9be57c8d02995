from evaluation import cases
from evaluation.__main__ import figures, measures
from evaluation.cases import Case
from evaluation.home import evaluating
from tests.support.model import judges, scripted_model


def test_measures_leave_out_what_is_unlabelled_or_was_asked_about():
    case = Case("", "", [], [True, False, True, True, None])
    assert measures({0, 1, 4}, case) == (1 / 2, 1 / 3, 2 / 5)
    assert measures({0, 1}, case, without={1, 2, 3}) == (1, 1, 1)
    assert measures(set(), case) == (0, 0, 0)


async def test_a_case_goes_through_the_product_and_a_second_time_asks_nothing(serve, tmp_path):
    stories = cases.of_set("topics")[0].stories[:12]
    case = Case("space", "Rocket launches", stories, [True, True, *[False] * 10])
    server = await scripted_model(serve, None, judges(lambda story, topic: stories[0][0] in story))
    for _ in range(2):
        server.requests.clear()
        async with evaluating((server.base_url, "scripted"), tmp_path, embedded=False) as (app, grant):
            row = await figures(app, grant, case, answers=1)
        assert row[2:7] == [1, 1 / 2, 2 / 3, 1, 1] and len(row) == 9
    assert server.requests == []
