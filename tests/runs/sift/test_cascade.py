"""The pure cascade, on made-up vectors and with a judge that is always right."""

import numpy as np

from headwater.catalog.enrich.vectors import unit
from headwater.runs.sift.cascade import Cascade
from headwater.runs.sift.describing import _of_words
from headwater.runs.sift.pool import Candidate, Reading, Topic

SIZE = 1500


def pool_of(matches, pull):
    """The matches lean towards the topic by `pull`."""
    random = np.random.default_rng(1)
    vectors, topic = unit(random.normal(size=(SIZE, 96))), unit(random.normal(size=96))
    vectors[sorted(matches)] += pull * topic
    return [Candidate(n, vector, b"") for n, vector in enumerate(unit(vectors))], Topic(topic, 0, 0.4)


def sift(pool, topic, matches):
    cascade = Cascade(pool, topic, strict=False)
    while places := cascade.to_read(np.array([one.reading is None for one in pool]))[:8]:
        for n in places:
            pool[n].reading = Reading(odds=6 if n in matches else -9)
        cascade.refit()
    return set(np.flatnonzero(cascade.scores >= 0.5)), sum(one.reading is not None for one in pool)


def test_the_judge_reads_few_and_as_few_when_entries_come_in_small_batches():
    matches = set(range(0, SIZE, 50))
    picked, read = sift(*pool_of(matches, 0.6), matches)
    assert picked == matches and read < 0.08 * SIZE
    pool, topic = pool_of(matches, 0.6)
    for end in range(100, SIZE + 1, 100):
        picked, read = sift(pool[:end], topic, matches)
    assert picked == matches and read < 0.2 * SIZE


def test_when_the_sample_holds_matches_the_judge_reads_everything():
    matches = set(range(0, SIZE, 3))
    picked, read = sift(*pool_of(matches, 0), matches)
    assert read == SIZE and picked <= matches and len(picked) > 0.8 * len(matches)


def test_a_pool_without_a_match_yields_nothing():
    assert sift(*pool_of({0}, 0), set())[0] == set()


def test_an_answer_moves_its_twin_and_many_that_agree_move_everything():
    pool, topic = pool_of({0}, 0)
    pool[1].vector = unit(pool[0].vector + 0.3 * pool[1].vector)
    pool[0].wanted = True
    one = Cascade(pool, topic, strict=False).shift
    assert one[1] > 4 > 4 * abs(one[20:].mean())
    for other in pool[2:20]:
        other.wanted = True
    assert Cascade(pool, topic, strict=False).shift[20:].mean() > 3 * one[20:].mean() > 0


def test_without_embeddings_no_other_word_passes_for_the_one_asked_for():
    asked = _of_words("bike")
    assert max(_of_words(f"Kelp report 2-{n}") @ asked for n in range(2000)) < 0.2
    assert _of_words("Bikes for sale") @ asked > 0.5
