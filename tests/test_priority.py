import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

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


async def test_the_event_loop_goes_on_beside_slow_work():
    go_on = threading.Event()
    with ThreadPoolExecutor(1) as threads:
        asyncio.get_running_loop().call_soon(go_on.set)
        assert await priority.in_thread(threads, lambda: go_on.wait(60))


async def test_other_tasks_get_a_turn_after_short_work_and_its_error_is_raised(monkeypatch):
    monkeypatch.setattr(priority, "_STILL_SECONDS", 600)
    turns = []
    with ThreadPoolExecutor(1) as threads:
        asyncio.get_running_loop().call_soon(turns.append, "other")
        assert await priority.in_thread(threads, turns.copy) == []
        assert turns == ["other"]
        with pytest.raises(ZeroDivisionError):
            await priority.in_thread(threads, lambda: 1 / 0)
