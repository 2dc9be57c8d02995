from headwater import clock
from tests.support.publisher import post, rss


async def test_a_publishers_wish_to_be_polled_less_is_heeded_within_bounds(app, site, reader, advance):
    def busy(about="", **headers):
        times = (clock.from_micros(clock.now() - n * clock.MINUTE).isoformat() for n in range(10))
        body = rss(about, *(post(n + 1, date=time) for n, time in enumerate(times)))
        return {"body": body, "headers": {name.replace("_", "-"): value for name, value in headers.items()}}

    site.routes = {
        "/plain": busy(),
        "/ttl": {"if_conditional": {"status": 304}, "otherwise": busy("<ttl>110</ttl>", ETag='"1"')},
        "/cached": busy(Cache_Control="public, max-age=10000", Age="3000"),
        "/uncached": busy(Cache_Control="no-cache, max-age=10000"),
        "/year": busy("<ttl>soon</ttl>", Cache_Control="max-age=31536000"),
    }
    await reader.follow(*(site.base + path for path in site.routes))
    for _ in range(4):
        advance(3601)
        await app.sync.poll_due()
    assert [site.paths().count(path) for path in site.routes] == [5, 3, 3, 5, 2]


async def test_a_refusal_is_not_asked_again_at_once(app, site, reader, advance):
    site.routes = {f"/{status}": {"status": status} for status in (403, 404, 410, 500)}
    await reader.follow(*(site.base + path for path in site.routes))
    for seconds, asked in [(60, [1, 1, 1, 2]), (900, [2, 2, 2, 3])]:
        advance(seconds)
        await app.sync.poll_due()
        assert [site.paths().count(path) for path in site.routes] == asked
