import pytest

from tests.support.publisher import Publisher, Reader


@pytest.fixture
async def site(serve):
    return await Publisher().start(serve)


@pytest.fixture
def reader(app, grant):
    return Reader(app, grant)
