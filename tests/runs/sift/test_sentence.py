import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwater.runs.sift.conditions import find_conditions, named_in, without_asides
from headwater.runs.sift.quantities import find_quantities
from headwater.runs.sift.sentence import read_sentence


@pytest.mark.parametrize(
    ("sentence", "wanted", "excluded"),
    [
        ("Gardening, pests and what kills them", ["Gardening, pests and what kills them"], []),
        ("Football news, but not transfers", ["Football news"], ["transfers"]),
        ("Space news (not SpaceX)", ["Space news"], ["SpaceX"]),
        ("Tech that isn’t about AI or crypto", ["Tech"], ["AI or crypto"]),
        ("Python releases. No job ads, no tutorials.", ["Python releases"], ["job ads", "tutorials"]),
        ("Science. I don't want anything about health", ["Science"], ["health"]),
        ("Nothing about politics", [""], ["politics"]),
        ("Everything but sport", [""], ["sport"]),
        ("No Man's Sky updates", ["No Man's Sky updates"], []),
        ("Doctors Without Borders", ["Doctors Without Borders"], []),
        ("Studies that did not replicate", ["Studies that did not replicate"], []),
        ("Worries over 5G, a row over Windows 11", ["Worries over 5G, a row over Windows 11"], []),
        (
            "Laptops under $800 or phones under $300, but nothing refurbished",
            ["Laptops", "phones"],
            ["refurbished"],
        ),
        ("Laptops or tablets for no more than $800", ["Laptops or tablets"], []),
        ("laptops with at least 16GB of RAM and under $1000", ["laptops"], []),
        ("Layoffs of more than 1,000 people", ["Layoffs"], []),
        ("Earthquakes, but not those below magnitude 5", ["Earthquakes"], [""]),
    ],
)
def test_a_sentence_is_taken_apart(sentence, wanted, excluded):
    read = read_sentence(sentence)
    assert ([part.topic for part in read.wanted], [part.topic for part in read.excluded]) == (
        wanted,
        excluded,
    )


@pytest.mark.parametrize(
    ("sentence", "holds", "fails"),
    [
        ("under $800", "799.99 dollars", "$800, €500 or 16 cores"),
        ("no more than $800", "US$800", "$0.9k"),
        ("above magnitude 6", "M6.1", "6.0, 10 km deep"),
        ("M6+", "magnitude 6,0", "5.9"),
        ("at least $50 million", "$1.2bn", "$49M"),
        ("between 2 and 3 billion euros", "€2,500 million", "€2 or €3.1bn"),
        ("$500-$900", "$500", "$901"),
        ("below €1,200", "1.199,00 €", "1.250 €"),
        ("ten or more deaths", "twenty-one", "nine"),
        ("under 30 minutes", "a 20-minute walk", "an hour"),
        ("longer than 5 km", "4 miles", "4,000 m"),
        ("colder than -10°C", "minus 12 degrees", "12°C"),
        ("50% or more", "50 percent", "49.9%"),
        ("cars built after 2018", "2019", "2018"),
        ("laptops <800", "$799", "$801"),
    ],
)
def test_conditions_compare_numbers_as_people_write_them(sentence, holds, fails):
    (condition,) = find_conditions(sentence)
    assert any(map(condition.holds, condition.candidates(holds)))
    assert not any(map(condition.holds, condition.candidates(fails)))


def test_only_a_number_that_is_in_the_story_counts():
    candidates = find_quantities("It raised $8 million at a value of $60M.")
    assert named_in("8", candidates).value == 8e6
    assert named_in("It is 60,000,000.", candidates).text == "$60M"
    assert named_in("$50 million", candidates) is None and named_in("none", candidates) is None


WORDS = (
    "under over not no , . ( ) or and but between to - $ 5 0 1,000 6.5 k m + % ſix laptops without \0 ٣ more"
)


@given(
    st.lists(st.sampled_from([*WORDS.split(), " ", " ", " ", " "]), max_size=25), st.sampled_from(["", " "])
)
def test_any_sentence_is_read(words, glue):
    read = read_sentence(glue.join(words))
    assert read.wanted and not any("\0" in part.topic for part in (*read.wanted, *read.excluded))


def test_savings_old_prices_and_valuations_are_set_aside_unless_asked_for():
    text = "Save $1: now $2 (was $3), down from $4 and $5 off, valuing the firm at $6."
    found = find_quantities(text)
    assert [one.value for one in without_asides(found, text, "Laptops $___")] == [2]
    assert without_asides(found, text, "Discounts of $___") == found


@pytest.mark.parametrize(
    ("sentence", "subject"),
    [
        ("Show me anything about inflation", "inflation"),
        ("I have small kids: anything about raising children", "raising children"),
        ("News about crude oil: its price", "crude oil: its price"),
        ("Copper, zinc and tin", "Copper, zinc or tin"),
        ("Health stories, excluding cancer", "Health"),
        ("Good news", "Good news"),
        ("Everything except politics", ""),
    ],
)
def test_the_subject_is_the_bare_topic(sentence, subject):
    assert read_sentence(sentence).subject == subject
