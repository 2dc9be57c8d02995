import threading

import pytest

from headwater import priority


@pytest.fixture
def waits(monkeypatch):
    """Set when a thread begins to wait. All work counts as long."""
    began, wait_for = threading.Event(), priority._ended.wait_for
    monkeypatch.setattr(priority, "_SHORT_SECONDS", -1)
    monkeypatch.setattr(priority._ended, "wait_for", lambda *args: began.set() or wait_for(*args))
    return began


def test_work_waits_for_a_request_and_goes_on_when_it_ends(waits, monkeypatch):
    monkeypatch.setattr(priority, "_QUICK_SECONDS", 600)
    done = []
    worker = threading.Thread(target=lambda: done.extend(priority.giving_way("abc")), daemon=True)
    with priority.request():
        worker.start()
        assert waits.wait(60)
        assert not done
    worker.join(60)
    assert done == ["a", "b", "c"]


def test_a_request_that_waits_for_the_work_does_not_stop_it(waits):
    with priority.request():
        assert list(priority.giving_way("abc")) == ["a", "b", "c"]


def test_a_thread_waits_for_its_turn_but_not_for_one_that_overruns(monkeypatch):
    turns, order = priority.Turns(), []

    def take(name):
        with turns.take():
            order.append(name)

    with turns.take():
        take("past the overrun")
    monkeypatch.setattr(priority, "_TURN_SECONDS", 600)
    waiter = threading.Thread(target=take, args=["second"], daemon=True)
    with turns.take():
        waiter.start()
        waiter.join(0.05)
        order.append("first")
    waiter.join(60)
    assert order == ["past the overrun", "first", "second"]
