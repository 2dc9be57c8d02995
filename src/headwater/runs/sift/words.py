"""The words that carry a text's meaning, and whether it is in English."""

from headwater.timeline.words import stem, terms_of, words_of

_COMMON = frozenset(
    """about after all also am an and any anything are article articles as at be been but by can could did
    do does else entries even ever everything find for from get give had has have he her his how if in
    including interested into involving is it item items its just keep latest like me mention mentioning
    more most much my new news no not of on one ones only or other others our out over please post posts
    regarding related report reports said says she should show so some something stories story stuff
    such than that the their them then there these they thing things this those to too up us want was we
    were what whatever when where which who why will with would you your""".split()  # noqa: SIM905
)
# The commonest words of other languages in the Latin script, without accents.
_FOREIGN = frozenset(
    """alles auch auf aus bei das dem den der des ein eine einen fur im ist mit nach nicht sich uber und von
    wird zu zum aux avec ce dans du est et les pas pour qui sont sur tout une como con el las los mas para
    por que se sobre todo una che della di gli il nel sono uma nao dos em een het niet voor zijn och att
    som til ikke og av ar jest nie sie na ze je ja ei bir ve icin dan yang untuk""".split()  # noqa: SIM905
)
_LAST_LATIN = "\u024f"


def keywords(text: str) -> dict[str, str]:
    """From each stem to a word that has it."""
    words = (word for word in words_of(text) if len(word) > 1 or not word.isascii())
    return {stem(word): word for word in words if word not in _COMMON}


def stems_of(text: str) -> set[str]:
    return set(terms_of(text))


def is_foreign(text: str) -> bool:
    words = words_of(text)
    foreign = sum(word in _FOREIGN or (word[0] > _LAST_LATIN and word[0].isalpha()) for word in words)
    return foreign > max(len(_COMMON.intersection(words)), len(words) // 12)
