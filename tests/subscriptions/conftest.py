import pytest

from tests.support.ode_source import OdeSource
from tests.support.site import Site


@pytest.fixture
async def site(serve):
    return await Site().start(serve)


@pytest.fixture
async def ode(serve, settings):
    return (await OdeSource().start(serve)).install(settings)
