"""OAuth for MCP. It is here because its consent page needs the visitor and the browser."""

import base64
import hashlib
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import pytest
from aiohttp import encode_basic_auth, web
from mcp import Client
from mcp.client.oauth import InMemoryOAuthStore, OAuthApp
from mcp.client.streamable_http import streamable_http_client
from msgspec.structs import replace
from playwright.async_api import async_playwright

from tests.support.mcp import answer, request
from tests.support.people import member, member_session, stored_text

CALLBACK = "https://assistant.example/callback"
DOCUMENT = "https://assistant.example/client.json"
VERIFIER = "v" * 43
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


class Assistant:
    """A client that does each step by hand, as a hosted one does."""

    def __init__(self, client, person):
        self.client, self.person = client, person

    async def register(self, **metadata):
        metadata = {
            "client_name": "Helper",
            "redirect_uris": [CALLBACK],
            "token_endpoint_auth_method": "none",
        } | metadata
        reply = await self.client.post("/-/oauth/register", metadata, token=None)
        self.id = reply.json().get("client_id")
        return reply

    def address(self, **changes):
        query = {
            "client_id": self.id,
            "redirect_uri": CALLBACK,
            "response_type": "code",
            "code_challenge": CHALLENGE,
            "code_challenge_method": "S256",
            "state": "a b&c",
            "resource": f"{self.client.base}/mcp",
        }
        return "/-/oauth/authorize?" + urlencode(query | changes)

    async def consent(self, do="allow", **typed):
        """What the redirect carries. It is not followed."""
        (form,) = (await self.person.open(self.address())).page.forms
        data = [pair for pair in form.form_values() if pair[0] not in typed] + [("do", do), *typed.items()]
        reply = await self.client.post(form.action, session=self.person.session, data=data)
        return dict(parse_qsl(urlsplit(reply.headers.get("Location", "")).query))

    async def token(self, headers=None, **fields):
        data = {"client_id": self.id, "grant_type": "authorization_code", "code_verifier": VERIFIER} | fields
        return (await self.client.post("/-/oauth/token", token=None, data=data, headers=headers)).json()

    async def refresh(self, tokens):
        return await self.token(grant_type="refresh_token", refresh_token=tokens["refresh_token"])

    async def status(self, tokens):
        return (await self.client.post("/mcp", request(1, "ping"), token=tokens["access_token"])).status


@pytest.fixture
async def assistant(app, client, visitor):
    made = Assistant(client, visitor(await member_session(app, "ada", "writer")))
    await made.register()
    return made


@pytest.fixture
async def published(app, serve, monkeypatch):
    """The client's metadata document. It comes from loopback, since no test reaches a public host."""
    document = {
        "client_id": DOCUMENT,
        "client_name": "Desk",
        "redirect_uris": ["http://127.0.0.1/cimd/callback"],
    }

    async def handle(request):
        return web.json_response(document)

    address, fetch = await serve(handle), app.http.request

    async def from_loopback(method, url, **options):
        assert url == DOCUMENT and "private_hosts" not in options
        return replace(await fetch(method, address, private_hosts=["127.0.0.1"], **options), url=url)

    monkeypatch.setattr(app.http, "request", from_loopback)
    return document


@pytest.mark.parametrize(
    ("document", "redirect_uri", "name"),
    [
        (None, "https://assistant.example/{issuer_hash}/callback", "Desk (assistant.example)"),
        (DOCUMENT, "http://127.0.0.1:5000/{issuer_hash}/callback", "Desk (local app)"),
    ],
)
async def test_the_official_client_connects_and_refreshes(
    app, grant, client, operator, published, advance, document, redirect_uri, name
):
    pages = []

    async def authorize(auth, challenge):
        started = await auth.start_authorization(challenge, session_id="tab")
        (form,) = (await operator.open(started.url.removeprefix(client.base))).page.forms
        pages.append(operator.text)
        reply = await client.post(
            form.action, session=operator.session, data=[*form.form_values(), ("do", "allow")]
        )
        await auth.finish_authorization(reply.headers["Location"], session_id="tab")

    auth = OAuthApp(
        "Desk",
        store=InMemoryOAuthStore(),
        redirect_uri=redirect_uri,
        authorization_handler=authorize,
        client_metadata_url=document,
    ).auth(f"{client.base}/mcp", user_id="someone")
    async with (
        httpx2.AsyncClient(auth=auth, trust_env=False) as http,
        Client(streamable_http_client(f"{client.base}/mcp", http_client=http)) as mcp,
    ):
        assert "feeds" in await answer(mcp, "feed_list")
        assert "feed_create" not in [tool.name for tool in (await mcp.list_tools()).tools]
        advance(3601)
        assert "feeds" in await answer(mcp, "feed_list")
    (page,) = pages
    assert "Connect Desk?" in page and ("comes from assistant.example" in page) == bool(document)
    row = (await app.access.audit.list(grant))[0]
    assert (row.tool, row.actor, row.person) == ("feed_list", f"token:{name}", "operator")


async def test_a_browser_is_sent_on_to_the_assistant(assistant, browser_address, app, client, serve):
    async def handle(request):
        return web.Response(text="code" if "code" in request.query else "none")

    callback = await serve(handle) + "/callback"
    await assistant.register(redirect_uris=[callback])
    await app.access.users.set_password(await app.access.grants.operator(), "ada", "correct horse")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(browser_address)
        async with await browser.new_context(java_script_enabled=False) as context:
            page = await context.new_page()
            await page.goto(client.base + assistant.address(redirect_uri=callback))
            await page.get_by_label("Name").fill("ada")
            await page.get_by_label("Password").fill("correct horse")
            await page.get_by_role("button", name="Sign in").click()
            await page.get_by_role("button", name="Connect").click()
            await page.wait_for_url(callback + "?*")
            assert await page.inner_text("body") == "code"


async def test_a_connection_is_a_token_for_mcp_alone_that_the_person_can_revoke(app, client, assistant):
    lab = await member(app, "ada", "reader", "lab")
    assert await assistant.consent(project="lab", scopes="feeds:write") == {}
    denied = await assistant.consent("deny")
    assert denied == {"error": "access_denied", "state": "a b&c", "iss": client.base}
    code = (await assistant.consent(project="lab", scopes="feeds:read"))["code"]
    tokens = await assistant.token(code=code, redirect_uri=CALLBACK)
    assert "assistant.example" in assistant.person.text
    assert (tokens["scope"], await assistant.status(tokens)) == ("feeds:read", 200)
    assert (await client.get("/api/v1/feeds", token=tokens["access_token"])).status == 401
    assert not any(
        secret in stored_text(app) for secret in (code, tokens["access_token"], tokens["refresh_token"])
    )
    (listed,) = await app.access.tokens.list(lab)
    await app.access.tokens.revoke(lab, listed.id)
    assert (await assistant.status(tokens), (await assistant.refresh(tokens))["error"]) == (
        401,
        "invalid_grant",
    )


async def test_a_code_works_once_briefly_and_for_its_own_client(assistant, advance):
    code = (await assistant.consent())["code"]
    for error, wrong in (
        ("invalid_grant", {"code_verifier": "w" * 43}),
        ("invalid_grant", {"redirect_uri": CALLBACK + "2"}),
        ("invalid_grant", {"client_id": DOCUMENT}),
        ("invalid_client", {"client_id": assistant.id + "é"}),
        ("invalid_target", {"resource": "https://other.example/mcp"}),
        ("unsupported_grant_type", {"grant_type": "password"}),
    ):
        assert (await assistant.token(code=code, **wrong))["error"] == error
    tokens = await assistant.token(code=code)
    assert ((await assistant.token(code=code))["error"], await assistant.status(tokens)) == (
        "invalid_grant",
        401,
    )
    code = (await assistant.consent())["code"]
    advance(301)
    assert (await assistant.token(code=code))["error"] == "invalid_grant"


async def test_refresh_tokens_rotate_and_a_stolen_one_ends_the_connection(app, assistant, advance):
    first = await assistant.token(code=(await assistant.consent())["code"])
    held = await app.access.assistants.grant_for(first["access_token"])
    advance(30 * 3600)
    assert await assistant.status(first) == 401
    assert await app.access.grants.for_owner(held.project_id, app.access.grants.owner_of(held)) == held
    second = await assistant.refresh(first)
    assert ((await assistant.refresh(first))["error"], await assistant.status(second)) == (
        "invalid_grant",
        200,
    )
    advance(61)
    assert ((await assistant.refresh(first))["error"], await assistant.status(second)) == (
        "invalid_grant",
        401,
    )


async def test_a_client_with_a_secret_must_show_it_and_can_disconnect(client, assistant):
    secret = (await assistant.register(token_endpoint_auth_method="client_secret_basic")).json()[
        "client_secret"
    ]
    code = (await assistant.consent())["code"]
    assert (await assistant.token(code=code))["error"] == "invalid_client"
    tokens = await assistant.token({"Authorization": encode_basic_auth(assistant.id, secret)}, code=code)
    assert await assistant.status(tokens) == 200
    data = {"client_id": assistant.id, "client_secret": secret, "token": tokens["refresh_token"]}
    assert (await client.post("/-/oauth/revoke", token=None, data=data)).status == 200
    assert await assistant.status(tokens) == 401


async def test_a_faulty_request_is_explained_and_sent_nowhere(assistant, published):
    published["client_id"] = "https://other.example/client.json"
    for words, wrong in (
        ("not its own", {"redirect_uri": "https://other.example/callback"}),
        ("S256", {"code_challenge_method": "plain"}),
        ("another server", {"resource": "https://other.example/mcp"}),
        ("not registered", {"client_id": "unknown"}),
        ("does not describe", {"client_id": DOCUMENT}),
    ):
        page = await assistant.person.open(assistant.address(**wrong))
        assert page.status == 400 and words in page.text
    for uri in ("javascript:alert(1)", "http://a.example/", "https://a.example@b.example/", CALLBACK + "#x"):
        assert (await assistant.register(redirect_uris=[uri])).json()["error"] == "invalid_redirect_uri"
