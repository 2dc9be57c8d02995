import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Struct

from headwater.config.documents import convert, parse_document
from headwater.errors import Conflict, Forbidden, Invalid, NotFound
from tests.support.people import member

CLEAN = 'protocol: ode\ntitle: Café\napiKey: "{{secret:k}}"\nother: "{noop}a b"\nhosts:\n  - a\n  - b\n'
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


def parse(data):
    return parse_document("x", data, level=None, location="sources/x.yaml", by_operator=True)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", " \t\n").encode(),
        CLEAN.replace(": ", ":\t").encode(),
        CLEAN.replace('"', "").encode(),
        CLEAN.replace('"', "").replace("\n", "  # why\n").encode(),
        f"\n\n---\n{CLEAN}...\n".encode(),
        f"\t\n{CLEAN}\t# done\n\t".encode(),
        CLEAN.rstrip(),
    ],
    ids=range(12),
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(data):
    fields = {"protocol": "ode", "title": "Café", "apiKey": "{{secret:k}}", "other": "{noop}a b"}
    assert (parse(data).error, parse(data).fields) == (None, {**fields, "hosts": ["a", "b"]})


@pytest.mark.parametrize(
    ("data", "says"),
    [
        ("apiKey: hunter2\nroles:\n\tfast: x\n", "line 3: indent with spaces"),
        ('a: 1\napiKey: "hunter2\nb: 2\n', "line 2"),
        ("a: 1\napiKey hunter2\nb: 2\n", "line 2"),
        ("a: 1\nblockedAuthors: @x\n", "line 2: found character '@' that cannot start any token; put"),
        ("a: 1\nb: 2\na: 3\n", "line 3: 'a' is given twice"),
        ("{a: {{secret:k}}}", "needs quotes"),
        ("apiKey: *hunter2", "line 1"),
        ("apiKey: !hunter2 x", "line 1"),
        ("a:\xa01\nb: 2\n".encode(), "no-break spaces"),
        ("- a\n", "field: value"),
        ("", "field: value"),
        ('a: "\\0"', "line 1: an escape"),
        ("a: !!python/object/apply:os.getcwd []", "line 1"),
        ("a: " + "9" * 5000, "put it in quotes"),
        ("a: é".encode("latin-1"), "save the file as UTF-8"),
        (BOMB, "aliases expanded"),
        ("a: &a [*a]", "nested more than"),
        ("a: " + "[" * 100_000, "nested more than"),
        ("a: " + "x" * 300_000, "at most 256 KB"),
    ],
    ids=range(19),
)
def test_a_mistake_is_named_with_its_file_and_never_quotes_a_credential(data, says):
    error = parse(data).error
    assert error.startswith("sources/x.yaml: ") and says in error and "hunter2" not in error


@given(
    st.lists(
        st.sampled_from([*"a:- \n\t[]{}&*!|>?#\"',\\1.=", "{{", "{noop}", "<<: ", "a: ", "!!set ", "!!int "])
    )
)
def test_any_text_is_fields_or_an_error(pieces):
    document = parse("".join(pieces))
    assert not (document.error and document.fields)


def test_convert_keeps_text_as_typed_and_names_the_field():
    class Own(Struct, rename="camel", forbid_unknown_fields=True):
        language: str
        api_key: str | None = None
        enabled: bool = True
        keep_days: int = 7

    assert convert(parse("language: no\napiKey: 0123\nenabled: no\nkeepDays:\n"), Own) == Own(
        "no", "0123", False
    )
    for text, field in (
        ("language: en\nkeepDays: soon", "keepDays"),
        ("enabled: on", "language"),
        ("x: 1", "x"),
    ):
        with pytest.raises(Invalid, match=f"sources/x.yaml: {field}: ") as refused:
            convert(parse(text), Own)
        assert refused.value.field == field


async def test_the_cascade_is_innermost_first_and_follows_changes(app, grant):
    documents, home, project = app.documents, app.settings.home, grant.project_id
    admin = await member(app, "ada", "admin")
    await documents.put(grant, "model", "m", "at: installation row", None)
    await documents.put(admin, "model", "m", "at: project row", project)
    for path, text in {
        "models/m.yml": "at: installation file",
        "models/._m.yaml": "\0",
        "models/m.yaml~": "at: backup",
        "projects/default/models/m.yaml": "at: project file",
        "projects/other/models/m.yaml": "at: elsewhere",
    }.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text)
    cascade = await documents.list("model", project)
    assert [(each.fields["at"], each.level, each.by_operator) for each in cascade] == [
        ("project file", project, True),
        ("project row", project, False),
        ("installation file", None, True),
        ("installation row", None, True),
    ]
    assert await documents.list("model", None) == cascade[2:]
    await app.access.tokens.create(grant, "unrelated")
    assert await documents.list("model", project) is cascade

    (home / "models/m.yml").write_text("at: edited")
    (home / "models/n.yaml").mkdir()
    await documents.delete(admin, "model", "m", project)
    changed = await documents.list("model", project)
    assert [each.fields.get("at") for each in changed] == ["project file", "edited", None, "installation row"]
    assert changed[2].error.startswith("models/n.yaml: ")
    with pytest.raises(Conflict, match="operator's file"):
        await documents.delete(admin, "model", "m", project)
    with pytest.raises(NotFound):
        await documents.delete(admin, "model", "absent", project)


async def test_storing_needs_the_level_and_a_readable_document(app, grant):
    documents, admin = app.documents, await member(app, "ada", "admin", "other")
    for error, attempt in (
        (Forbidden, documents.put(admin, "source", "x", "a: 1", None)),
        (Forbidden, documents.put(admin, "source", "x", "a: 1", grant.project_id)),
        (Forbidden, documents.put(admin, "webhook", "x", "a: 1", None)),
        (Forbidden, documents.delete(admin, "source", "rss", None)),
        (Invalid, documents.put(grant, "source", "../x", "a: 1", None)),
        (Invalid, documents.put(grant, "source", "x", "a: \0", None)),
        (Invalid, documents.put(grant, "source", "x", "a: \ud800", None)),
    ):
        with pytest.raises(error):
            await attempt
    assert [each.id for each in await documents.list("source", admin.project_id)] == ["rss"]
