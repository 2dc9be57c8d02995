"""The words that carry a text's meaning."""

import re
from functools import lru_cache

import snowballstemmer

_WORD = re.compile(r"[^\W_]{2,40}")
_COMMON = frozenset(
    """about after all also am an and any anything are article articles as at be been but by can could did
    do does else entries even ever everything find for from get give had has have he her his how if in
    including interested into involving is it item items its just keep latest like me mention mentioning
    more most much my new news no not of on one ones only or other others our out over please post posts
    regarding related report reports said says she should show so some something stories story stuff
    such than that the their them then there these they thing things this those to too up us want was we
    were what whatever when where which who why will with would you your""".split()  # noqa: SIM905
)


def keywords(text: str) -> dict[str, str]:
    """From each stem to a word that has it."""
    return {_stem(word): word for word in _WORD.findall(text.casefold()) if word not in _COMMON}


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    # A stemmer holds state, and ranking runs in a thread.
    stem: str = snowballstemmer.stemmer("english").stemWord(word)
    return stem
