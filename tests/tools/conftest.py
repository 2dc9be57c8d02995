import pytest

from tests.support.tools import make_world


@pytest.fixture
async def world(app, grant, serve):
    return await make_world(app, grant, serve)
