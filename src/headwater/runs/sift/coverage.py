"""What a run says of how far it got. Code writes this, never a model."""

from collections.abc import Sequence

import numpy as np

from headwater.markup import counted
from headwater.runs.sift.weighing import Weighing
from headwater.timeline.contract import Note

_STREAMS_NAMED = 5


def judged(done: int, total: int, more: bool = False) -> str:
    if not total:
        return "no entries were waiting"
    return f"judged {done:,} of {'at least ' * more}{counted(total, 'entry', 'entries')}"


def how_read(weighing: Weighing, done: int) -> list[str]:
    """Nothing, if the judge read every entry or there was none."""
    read, cascade = weighing.notes.keys(), weighing.cascade
    if len(read) >= done or not weighing.has_judge:
        return []
    sampled = len(read & set(np.setdiff1d(cascade.sample, cascade.likeliest).tolist()))
    return [f"the judge read the likeliest {len(read) - sampled:,} and a sample of {sampled:,}"]


def unavailable(notes: Sequence[Note]) -> list[str]:
    names = list({(note.source, note.selector): note.stream_title or note.source for note in notes}.values())
    more = f" and {len(names) - _STREAMS_NAMED:,} more" * (len(names) > _STREAMS_NAMED)
    named = ", ".join(names[:_STREAMS_NAMED])
    return [f"{counted(len(names), 'stream')} unavailable ({named}{more})"] if names else []


def on_language(foreign: int, total: int) -> list[str]:
    if not foreign:
        return []
    return [
        f"For {foreign:,} of {counted(total, 'entry', 'entries')}, the text or the sentence is not in "
        "English, which the built-in models read poorly. A larger connected model does better."
    ]
