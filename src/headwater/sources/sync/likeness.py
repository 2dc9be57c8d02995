"""How alike a listed entry and a stored one are, and the rules that say when they are the same post.

An entry has five marks: guid, link, title, date and text. Any of them may be missing, repeated or changed
with each request, so none decides alone. A mark is an entry's *own* if only one entry has it in the feed,
and only one in the store. In doubt an entry is new: a repeat can be skipped, and an overwritten post is gone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from headwater import clock
from headwater.catalog.changes import Wording

# A post that is dated this much later is no longer taken for a correction without more evidence.
SAME_DAY = 12 * clock.HOUR
_MOSTLY = 0.8
_HARDLY = 0.2
_CONTENT = frozenset({"link", "title", "text"})
_NAMES = frozenset({"guid", "link"})


@dataclass
class Behaviour:
    """What the rest of the poll shows of the publisher."""

    lists_several: bool
    # Some entry came back with the guid and the date that it had.
    keeps_stamps: bool
    # Few of the entries that came back have changed, so those were edited, and not replaced.
    is_steady: bool = False


@dataclass
class Likeness:
    # The names of marks. One that either entry lacks is in neither `same` nor `differs`.
    same: set[str]
    own: set[str]
    differs: set[str]
    # Whether the listed entry states a time of day, and how far its date is from the stored one's.
    has_time: bool
    time_apart: int
    # The stored entry is among the last to arrive, as many as the feed lists.
    is_recent: bool
    feed: Behaviour
    read_texts: Callable[[], tuple[Wording, Wording]]

    @cached_property
    def texts(self) -> tuple[Wording, Wording]:
        return self.read_texts()

    @cached_property
    def overlap(self) -> float:
        """How much of the shorter text is in the longer one."""
        listed, stored = self.texts
        return max(listed.share_in(stored), stored.share_in(listed))

    @property
    def has_long_texts(self) -> bool:
        return all(text.is_long for text in self.texts)

    @property
    def text_agrees(self) -> bool:
        return "text" not in self.differs or self.overlap >= _MOSTLY

    @property
    def has_same_content(self) -> bool:
        return not self.differs & _CONTENT

    @property
    def has_own_name(self) -> bool:
        return bool(self.own & _NAMES)


def renumbered(pair: Likeness) -> bool:
    """Only the guid changed, as in a feed that numbers its entries by position."""
    return pair.has_same_content and "date" in pair.same


def redated(pair: Likeness) -> bool:
    return pair.has_same_content and "guid" in pair.own


def restamped(pair: Likeness) -> bool:
    """Guid and date both changed. A forecast that only repeats an earlier day's words is not that."""
    if not pair.has_same_content:
        return False
    if "link" in pair.own or ("link" not in pair.same and "title" in pair.own):
        return True
    return not pair.feed.keeps_stamps and ("title" in pair.own or (pair.is_recent and "text" in pair.same))


def reworded(pair: Likeness) -> bool:
    """Only the text changed."""
    if pair.differs != {"text"}:
        return False
    if "date" in pair.same:
        return bool(pair.own) or pair.text_agrees
    is_named = "title" in pair.own and pair.has_own_name and pair.feed.lists_several
    return is_named or pair.text_agrees


def retitled(pair: Likeness) -> bool:
    """The headline changed, and perhaps the guid with it."""
    if "date" not in pair.same or "link" in pair.differs:
        return False
    return bool(pair.own & {"link", "date", "text"}) and pair.text_agrees


def moved(pair: Likeness) -> bool:
    """The link changed, and perhaps the guid or the headline with it."""
    if "date" not in pair.same:
        return False
    return {"guid", "text"} <= pair.own or ("title" in pair.own and ("guid" in pair.own or pair.text_agrees))


def rewritten(pair: Likeness) -> bool:
    """Much changed, but the date did not, and one more mark is left."""
    if "date" not in pair.same or not pair.own - {"date"}:
        return False
    kept_its_names = pair.has_own_name and not pair.differs & _NAMES
    return pair.feed.is_steady or ("date" in pair.own and (pair.has_time or kept_its_names))


def corrected(pair: Likeness) -> bool:
    """It was dated anew for a small change. Tomorrow's forecast in today's template is not that."""
    if not pair.has_own_name or "link" in pair.differs:
        return False
    if "guid" in pair.differs:
        return "title" in pair.own and pair.overlap == 1
    if "text" in pair.own:
        return pair.time_apart < SAME_DAY or pair.has_long_texts
    is_same_day = pair.time_apart < SAME_DAY
    return "title" in pair.own and pair.text_agrees and (is_same_day or pair.overlap == 1)


def revised(pair: Likeness) -> bool:
    """It was edited and dated anew, among entries that stayed as they were."""
    if not (pair.feed.is_steady and pair.has_own_name):
        return False
    if "link" in pair.differs:
        return "text" in pair.own or ("title" in pair.own and pair.text_agrees)
    if "guid" in pair.differs:
        return "text" in pair.own or ("title" in pair.same and pair.text_agrees)
    if "link" not in pair.own and "title" in pair.differs:
        return "text" in pair.own or ("text" in pair.differs and pair.text_agrees)
    if pair.time_apart < SAME_DAY or ("guid" in pair.own and pair.text_agrees):
        return True
    is_other_text = "text" in pair.differs and pair.has_long_texts and pair.overlap < _HARDLY
    return "title" in pair.same and not is_other_text


def republished(pair: Likeness) -> bool:
    """The feed gives every entry a new guid, link and date, such as links with a session id."""
    return {"title", "text"} <= pair.own and pair.feed.lists_several and not pair.feed.keeps_stamps


# The rules are tried in this order, the strongest evidence first.
UNEDITED = (renumbered, redated, restamped)
EDITED = (reworded, retitled, moved, rewritten, corrected, revised, republished)
