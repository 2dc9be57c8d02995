import pytest

from headwater.inference import endpoint


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(endpoint, "BACKOFF_SECONDS", (0, 0))
