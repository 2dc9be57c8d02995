from types import SimpleNamespace

import pytest

from headwater.config.feed import Definition
from tests.support.apps import Phone
from tests.support.items import address, entry, follow_streams, prompt_feed, store


@pytest.fixture
async def phone(client):
    return await Phone(client).sign_in()


@pytest.fixture
async def home(app, grant):
    """Paper 0, in the folder "News & views", has a and b. Paper 1 has c. The prompt feed buy picked b."""
    papers = await follow_streams(app, grant, 2)
    await app.feeds.put(grant, "news", Definition(title="News & views", streams=(address(0),)), fetch=False)
    a, b = await store(app, grant, papers[0], entry("a"), entry("b", 1, body="<p>A kettle.</p>"))
    (c,) = await store(app, grant, papers[1], entry("c", 2))
    feed, run = await prompt_feed(app, grant)

    async def pick(id, reason=None):
        await app.catalog.pick(run, feed.id, await app.catalog.get(grant, id), reason=reason)

    await pick(b, "Half <price> today")
    return SimpleNamespace(papers=papers, a=a, b=b, c=c, feed=feed, run=run, pick=pick)
