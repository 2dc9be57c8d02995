"""The made-up text of every benchmark: 50,000 words, each as common as 1/rank."""

import random

# In about half of the entries, and in one of a hundred.
COMMON_WORD, RARE_WORD = "harbour", "lighthouse"

_seed = random.Random(0)
WORDS = ["".join(_seed.choices("aeioubcdfghklmnprst", k=_seed.randint(2, 9))) for _ in range(50_000)]
WORDS[22] = COMMON_WORD
_ZIPF = [word for rank, word in enumerate(WORDS, 1) for _ in range(round(len(WORDS) / rank))]


def words(chance, count):
    return " ".join(chance.choices(_ZIPF, k=count))


def body(chance, link, image):
    """About 1.4 KB of HTML."""
    rare = RARE_WORD if chance.random() < 0.01 else ""
    return (
        f'<p>{words(chance, 50)} <a href="{link}/more">{words(chance, 3)}</a> {rare}</p>'
        f"<p><em>{words(chance, 5)}</em> {words(chance, 60)}</p>"
        f'<img src="{image}" alt="{words(chance, 3)}">'
        f"<ul><li>{words(chance, 15)}</li><li>{words(chance, 15)}</li></ul><p>{words(chance, 35)}</p>"
    )
