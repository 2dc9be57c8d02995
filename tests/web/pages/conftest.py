import html
from contextlib import AsyncExitStack

import lxml.html
import pytest
from playwright.async_api import async_playwright, expect

from headwater.config.feed import Definition
from headwater.timeline.entry import Stream
from headwater.web.auth import SESSION_COOKIE
from headwater.web.pages.reading import cards
from tests.support.browser import chromium
from tests.support.needs import program
from tests.support.ode_source import OdeSource
from tests.support.offline import close_built_ins
from tests.support.publisher import Publisher
from tests.support.server import sign_in

PATIENCE_MS = 60_000
# A page shows before its scripts have run, and a click would then follow the link instead. Playwright waits
# while a click cannot land.
NO_CLICK_BEFORE_THE_SCRIPTS = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("body, body * { pointer-events: none !important }");
  document.adoptedStyleSheets = [sheet];
  addEventListener("DOMContentLoaded", () => (document.adoptedStyleSheets = []));
}"""


@pytest.fixture
def settings(settings, monkeypatch):
    # A page does without a source's extra fields and signals if asking for them takes a moment.
    monkeypatch.setattr(cards, "_CAPABILITIES_SECONDS", PATIENCE_MS / 1000)
    rss = settings.home / "sources" / "rss.yaml"
    document = rss.read_text()
    close_built_ins(settings)
    rss.write_text(document)
    return settings


@pytest.fixture
async def site(serve):
    return await Publisher().start(serve)


@pytest.fixture
async def ode(serve, settings):
    source = OdeSource(
        signalsAccepted=["REPORT"],
        extraFields=[{"key": "depth", "label": "Depth"}],
        facets=[{"key": "place", "label": "Place", "hierarchical": True, "lazyChildren": True}],
    )
    source.facet_values = [{"id": "n", "label": "North"}, {"id": "bay", "label": "The bay", "parentId": "n"}]
    return (await source.start(serve)).install(settings, "news", title="Harbour News")


@pytest.fixture
def save(app, grant):
    """`await save("slug", "source:selector", …, **fields)` saves a feed."""

    def put(slug, *streams, **fields):
        named = tuple(Stream(*stream.split(":", 1)) for stream in streams)
        return app.feeds.put(grant, slug, Definition(streams=named, **fields))

    return put


class Visitor:
    """Someone with a session and no script, over plain HTTP. Each step leaves `status`, `path` and `page`."""

    def __init__(self, client, session):
        self.client, self.session = client, session

    async def open(self, path, data=None):
        method = "GET" if data is None else "POST"
        self.reply = await self.client.request(
            method, path, token=None, session=self.session, data=data, headers={"Accept": "text/html"}
        )
        if cookie := self.reply.headers.get("Set-Cookie"):
            self.session = cookie.partition(";")[0].partition("=")[2].strip('"')
        if self.reply.status == 303:
            return await self.open(self.reply.headers["Location"])
        self.path, self.status = path, self.reply.status
        self.page = lxml.html.fromstring(self.reply.text)
        self.source = html.unescape(self.reply.text)
        self.text = " ".join(self.page.text_content().split())
        return self

    async def press(self, label, **typed):
        """Submits the form of the first button that starts with `label`, as a browser would."""
        button = self.page.xpath("//form//button[starts-with(normalize-space(), $label)]", label=label)[0]
        form = next(button.iterancestors("form"))
        assert typed.keys() <= set(form.inputs.keys())
        data = [(name, value) for name, value in form.form_values() if name not in typed]
        data += [(box.name, "") for box in form.xpath(".//input[@type='hidden' and not(@value)]")]
        for name, values in typed.items():
            data += [(name, value) for value in ([values] if isinstance(values, str) else values)]
        data += [(button.get("name"), button.get("value", ""))] if button.get("name") else []
        return await self.open(button.get("formaction") or form.action, data)

    def all(self, xpath):
        return self.page.xpath(xpath)

    def value(self, name):
        return self.page.xpath("//main//*[@name=$name]", name=name)[0].value.strip()

    @property
    def problem(self):
        return self.page.get_element_by_id("problem").text_content()

    @property
    def titles(self):
        return [title.text_content() for title in self.all("//*[contains(@class, 'title')]")]


@pytest.fixture
def visitor(client):
    return lambda session=None: Visitor(client, session)


@pytest.fixture
async def operator(app, visitor):
    return visitor(await sign_in(app))


@pytest.fixture(scope="session")
def browser_address():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium(program("chromium")) as address:
        yield address


@pytest.fixture
async def browse(browser_address, app, client):
    """`await browse(path, **options)` opens a page as the operator.

    The test fails if a page asks another server for anything, breaks its policy, throws or opens a dialog.
    """
    faults = []

    def watch(page):
        page.on("request", lambda r: r.url.startswith((client.base + "/", "data:")) or faults.append(r.url))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("dialog", lambda d: d.accept() if d.type == "confirm" else faults.append(d.message))

    async with AsyncExitStack() as stack:
        playwright = await stack.enter_async_context(async_playwright())
        browser = await playwright.chromium.connect_over_cdp(browser_address)

        async def start(path, *, signed_in=True, **options):
            context = await stack.enter_async_context(
                await browser.new_context(base_url=client.base, **options)
            )
            context.set_default_timeout(PATIENCE_MS)
            if options.get("java_script_enabled", True):
                await context.add_init_script(NO_CLICK_BEFORE_THE_SCRIPTS)
            if signed_in:
                await context.add_cookies(
                    [{"name": SESSION_COOKIE, "value": await sign_in(app), "url": client.base}]
                )
            watch(page := await context.new_page())
            await page.goto(path)
            return page

        yield start
    assert faults == []
