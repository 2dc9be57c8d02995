import pytest
from aiohttp import web
from msgspec.structs import replace

from headwater.errors import Conflict, Forbidden, Invalid, NotFound, Unavailable
from tests.support.model import refuses, scripted_model


@pytest.fixture
async def server(serve):
    return await scripted_model(serve, None, "Hello.")


async def test_a_role_that_nobody_names_goes_to_default_and_to_no_other(app, server, settings):
    server.install(settings, "big", {"agent": "qwen3:8b"})
    assert (await app.models.for_role("agent")).name == "qwen3:8b"
    with pytest.raises(Conflict, match=r"role fast.*headwater model add"):
        await app.models.for_role("fast")
    server.install(settings, "small", {"default": "gemma3:4b"})
    assert [(await app.models.for_role(role)).name for role in ("agent", "fast")] == ["qwen3:8b", "gemma3:4b"]
    assert await app.models.embedder() is None


async def test_a_broken_document_is_named_and_its_roles_go_nowhere_else(app, server, settings):
    server.install(settings, "hosted", {"default": "far"})
    server.install(settings, "local", {"fast": "near"}, context="lots")
    with pytest.raises(Conflict, match=r"models/local\.yaml: context"):
        await app.models.for_role("fast")
    assert (await app.models.for_role("agent")).name == "far"
    assert [bool(server.error) for server in await app.models.list()] == [False, True]


async def test_adding_finds_the_model_and_keeps_the_key_as_a_secret(app, grant, server):
    server.names = ["nomic-embed-text", "qwen3:8b"]
    typed = server.base_url.removeprefix("http://").removesuffix("v1")
    added = await app.models.add(grant, typed, api_key=" sk-hush\n")
    assert (added.base_url, added.roles) == (server.base_url, {"default": "qwen3:8b"})
    await (await app.models.for_role("fast")).chat([], max_tokens=1)
    assert [headers["Authorization"] for headers in server.headers] == ["Bearer sk-hush"] * 3
    assert "sk-hush" not in (await app.documents.list("model", None))[0].text
    await app.models.remove(grant, "default")
    assert await app.models.list() == await app.access.secrets.list(grant, None) == []


async def test_what_cannot_be_added_or_removed_says_why_and_stores_nothing(app, grant, server, settings):
    server.names = ["a", "b:latest"]
    server.script = [lambda body: refuses(404, "model not found") if body["model"] == "c" else "Hello."]
    server.install(settings, "filed")
    for options, error, why in (
        ({}, Invalid, "offers a, b:latest"),
        ({"model": "c"}, Invalid, "no model c"),
        ({"roles": {"quick": "a"}}, Invalid, "quick is not a role"),
        ({"model": "b", "context": 3}, Invalid, "context"),
        ({"model": "b", "use": True}, Conflict, "only reads the file models/filed.yaml"),
        ({"model": "b", "id": "filed"}, Conflict, "would win"),
        ({"model": "b", "id": "../x"}, Invalid, "cannot name"),
        ({"model": "b", "base_url": "ftp://127.0.0.1"}, Invalid, "must look like"),
        ({"base_url": server.base_url + "/api"}, Unavailable, "ends in /v1"),
        ({"model": "b", "grant": replace(grant, operator=False)}, Forbidden, "operator"),
    ):
        with pytest.raises(error, match=why):
            await app.models.add(**{"grant": grant, "base_url": server.base_url, "api_key": "k"} | options)
    for id, error in (("filed", Conflict), ("absent", NotFound)):
        with pytest.raises(error):
            await app.models.remove(grant, id)
    assert len(await app.models.list()) == 1 and await app.access.secrets.list(grant, None) == []


async def test_a_model_is_proved_by_its_answer_whatever_the_list_says(app, grant, serve, server):
    async def anthropic(request):
        if request.path == "/v1/models":
            return web.json_response({"error": {"message": "Invalid bearer token"}}, status=401)
        return await server.handle(request)

    address = await serve(anthropic)
    with pytest.raises(Unavailable, match="name the model"):
        await app.models.add(grant, address, api_key="k")
    assert (await app.models.add(grant, address, api_key="k", model="claude")).serves

    server.names = ["models/gemini-3-flash"]
    assert (await app.models.add(grant, server.base_url)).roles == {"default": "gemini-3-flash"}
    server.script = [{"data": [{"embedding": [0.6, 0.8]}]}]
    added = await app.models.add(grant, server.base_url, id="vectors", roles={"embedding": "unlisted"})
    assert added.serves == ("embedding",) and "input" in server.requests[-1]
    server.script = [refuses(401, "Bad key")]
    with pytest.raises(Unavailable, match="Bad key"):
        await app.models.add(grant, server.base_url, api_key="wrong")


async def test_roles_move_only_when_asked_and_never_fall_to_a_server_on_standby(app, grant, server):
    async def add(id, **options):
        await app.models.add(grant, server.base_url, id=id, **options)

    async def doing():
        return [(await app.models.for_role(role)).server for role in ("fast", "agent")]

    await add("local", model="a")
    await add("hosted", model="b")
    await add("local", model="c")
    assert await doing() == ["local", "local"]
    await add("big", roles={"agent": "d"})
    await add("bigger", roles={"agent": "e"})
    assert await doing() == ["local", "bigger"]
    with pytest.raises(Invalid, match="no model for the role fast"):
        await app.models.use(grant, "big", ["fast"])
    await add("other", model="f", use=True)
    assert await doing() == ["other", "other"]
    await app.models.remove(grant, "other")
    assert await app.models.find("fast") is None
    await app.models.use(grant, "local")
    assert await doing() == ["local", "local"]
