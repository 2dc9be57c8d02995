import pytest

from headwater.inference import endpoint
from tests.support.model import scripted_model


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(endpoint, "BACKOFF_SECONDS", (0, 0))


@pytest.fixture
async def server(serve, settings):
    return await scripted_model(serve, settings, "Hello.")


@pytest.fixture
async def model(app, server):
    return await app.models.for_role("agent")
