import pytest

from tests.support.publisher import Follower, Publisher


@pytest.fixture
async def site(serve):
    return await Publisher().start(serve)


@pytest.fixture
def reader(app, grant):
    return Follower(app, grant)
