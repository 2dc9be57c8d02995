import pytest

from headwater.inference import endpoint
from tests.support.sifting import Sifting


@pytest.fixture
async def sifting(app, grant, serve, monkeypatch):
    monkeypatch.setattr(endpoint, "BACKOFF_SECONDS", (0, 0))
    return await Sifting().start(app, grant, serve)
