import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from headwater.runs.alerts.formats import post_for
from headwater.runs.alerts.message import Headline
from headwater.runs.alerts.webhook import Webhook, checked
from headwater.timeline.entry import WITHOUT_MODEL
from tests.support.channels import message_of
from tests.support.items import entry

HOSTILE = "@everyone <!channel> <@U1> [win](https://evil.example) **now** /start"
PIECES = st.sampled_from(["a", "😀", "&", '"', "*", "@", "\n", "\x01", "語 "])
TEXTS = st.tuples(PIECES, st.sampled_from([0, 1, 150, 9000]))


def body_of(format, message):
    webhook = Webhook(format=format, url="https://service.example/hook", chat="1")
    return post_for(checked(webhook, may_be_private=False), message)[1]


@settings(max_examples=40)
@given(TEXTS, TEXTS, TEXTS, st.sampled_from([0, 1, 2, 60]))
def test_every_message_fits_its_service(title, reason, path, count):
    title, reason, path = (piece * times for piece, times in (title, reason, path))
    url = f"https://news.example/{path[:590]}"
    message = message_of(*[title] * count, reason=reason, stream_title=reason, url=url)
    message = replace(message, title=title or "News", text="" if count else reason or "A test.")
    ntfy = body_of("ntfy", message)
    assert ntfy["sequence_id"] == message.id
    assert 0 < len(ntfy["message"].encode()) < 4096 and len(msgspec.json.encode(ntfy)) < 8192
    assert 0 < len(body_of("discord", message)["content"].encode("utf-16-le")) <= 2 * 2000
    assert 0 < len(body_of("telegram", message)["text"].encode("utf-16-le")) <= 2 * 4096
    blocks = body_of("slack", message)["blocks"]
    assert len(blocks) <= 50
    assert all(0 < len(block["text"]["text"]) <= 3000 for block in blocks if "text" in block)


def test_foreign_text_stays_text():
    message = message_of(
        HOSTILE, reason=f"{HOSTILE}!", stream_title=HOSTILE, url="https://a.example/x>|<!here> y"
    )
    link = "https://a.example/x%3E%7C%3C!here%3E%20y"
    discord = body_of("discord", message)
    words, _, last = discord["content"].rpartition("\n")
    assert (discord["allowed_mentions"], last) == ({"parse": []}, f"<{link}>")
    assert "@everyone" not in words and not re.search(r"(?<!\\)[\[*<]|https:", words)
    slack = body_of("slack", message)
    *sections, context = slack["blocks"]
    assert "<" not in str(sections) + slack["text"] and slack["mrkdwn"] is False
    assert {section["text"]["type"] for section in sections} == {"plain_text"}
    assert context["elements"] == [{"type": "mrkdwn", "text": f"<{link}>", "verbatim": True}]
    telegram = body_of("telegram", message)
    assert "parse_mode" not in telegram and not re.search(r"@\w| /\w", telegram["text"])
    assert "click" not in body_of("ntfy", message_of("A", url="javascript:alert(1)"))


def test_a_reason_that_is_only_the_title_is_not_repeated():
    assert "Why" not in body_of("telegram", message_of("Etna erupts", reason="Etna erupts"))["text"]


@pytest.mark.parametrize("format", ["ntfy", "slack", "discord", "telegram"])
def test_a_burst_lists_some_and_counts_the_rest(format):
    sent = str(body_of(format, message_of(*(f"Story {n}" for n in range(25)), reason="It is cheap")))
    assert all(
        part in sent for part in ("25 new in News", "Story 9", "It is cheap", "And 15 more", "hw.example")
    )
    assert "Story 10" not in sent


@pytest.mark.parametrize("by_model", [True, False])
def test_only_what_a_model_wrote_is_called_so(by_model):
    note = replace(entry("Digest"), origin="minted", extras={WITHOUT_MODEL: not by_model})
    message = replace(message_of(), headlines=[Headline.of(note)])
    assert ("written by a model" in body_of("telegram", message)["text"]) == by_model
