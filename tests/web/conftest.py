import pytest

from tests.support.server import running


@pytest.fixture
async def client(app):
    async with running(app) as opened:
        yield opened
