import pytest

from headwater import clock
from headwater.sources.live.cooldown import LONGEST_SECONDS, Cooldown
from headwater.timeline.contract import SourceError

pytestmark = pytest.mark.usefixtures("still_clock")

DOWN = SourceError("It is down.")


def wait(cooldown, stream):
    try:
        cooldown.check(stream)
    except SourceError as error:
        return error.retry_after
    return 0


def test_it_grows_to_a_limit_and_ends(advance):
    cooldown, waits = Cooldown(), []
    for _ in range(10):
        waits.append(cooldown.failed("a", DOWN, clock.now()).retry_after)
        assert wait(cooldown, "b") == waits[-1]
        advance(waits[-1])
        assert wait(cooldown, "a") == 0
    assert waits == [2, 4, 8, 16, 32, 64, 128, 256, LONGEST_SECONDS, LONGEST_SECONDS]
    cooldown.succeeded("a")
    assert cooldown.trouble() is None
    advance(1)
    assert cooldown.failed("a", DOWN, clock.now()).retry_after == 2


def test_streams_that_fail_together_count_once(advance):
    cooldown, started = Cooldown(), clock.now()
    advance(0.1)
    assert {cooldown.failed(stream, DOWN, started).retry_after for stream in range(50)} == {2}


def test_retry_after_holds_the_whole_source_whatever_else_succeeds(advance):
    cooldown = Cooldown()
    cooldown.failed("a", SourceError("Slow down.", retry_after=900), clock.now())
    cooldown.succeeded("b")
    advance(899)
    with pytest.raises(SourceError, match=r"Slow down\. The next try is in 1 s") as cooling:
        cooldown.check("b")
    assert cooling.value.kind == "COOLDOWN"
    advance(1)
    assert wait(cooldown, "a") == wait(cooldown, "b") == 0


def test_a_refusal_cools_only_its_stream():
    cooldown = Cooldown()
    cooldown.failed("a", SourceError("Needs a token.", "REFUSED"), clock.now())
    assert (wait(cooldown, "a"), wait(cooldown, "b")) == (2, 0)


def test_one_failing_stream_does_not_starve_the_others(advance):
    cooldown, started = Cooldown(), clock.now()
    cooldown.failed("bad", DOWN, started)
    cooldown.succeeded("good")
    advance(2)
    cooldown.failed("bad", DOWN, clock.now())
    assert (wait(cooldown, "bad"), wait(cooldown, "good")) == (4, 0)
