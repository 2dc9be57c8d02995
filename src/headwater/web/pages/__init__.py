"""The web interface: every page and form, with what its caller needs."""

from collections.abc import Awaitable, Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from headwater.app import App
from headwater.errors import HeadwaterError
from headwater.feeds.definition import MAX_STREAMS
from headwater.feeds.opml import MAX_OPML_BYTES
from headwater.web.pages import (
    account,
    adding,
    assets,
    credentials,
    editor,
    entries,
    images,
    library,
    models,
    people,
    runs,
    sources,
    streams,
    timeline,
    tuning,
)
from headwater.web.pages.forms import Failure, Typed
from headwater.web.problems import error_headers
from headwater.web.routing import MAX_BODY_BYTES, Handler, Need, route

Action = Callable[[Request, App, Any, Typed], Awaitable[Response]]

# Room for a feed's streams in the editor, with all else on that form.
MAX_FORM_FIELDS = 2 * MAX_STREAMS

_FEED = "/-/feeds/{slug}"


def routes(app: App) -> list[BaseRoute]:
    return [
        _page("/", "feeds:read", timeline.home),
        _page("/-/static/{name}", "public", assets.asset),
        _page("/-/image", "feeds:read", images.image),
        # Reading
        _page(f"{_FEED}/new", "feeds:read", timeline.new_entries),
        _page("/-/entry", "feeds:read", entries.live_entry),
        _page("/-/items/{id}", "catalog:read", entries.item),
        _page("/-/items/{id}/file", "catalog:read", entries.file),
        _form("/-/items/{id}/full-text", "catalog:read", entries.full_text, entries.item),
        _form("/-/clip", "catalog:write", entries.clip, library.clips),
        _page("/-/signal", "signals:write", entries.signal_page),
        _form("/-/signal", "signals:write", entries.signal, entries.signal_page),
        _page("/-/search", "catalog:read", library.search),
        _page("/-/clips", "catalog:read", library.clips),
        _page("/-/inbox", "catalog:read", library.inbox),
        _form("/-/inbox/dismiss", "catalog:write", library.dismiss, library.inbox),
        _page("/-/streams/{id}", "feeds:read", streams.stream_page),
        # Following
        _form("/-/streams/{id}/title", "feeds:write", streams.rename, streams.stream_page),
        _form("/-/streams/{id}/unfollow", "feeds:write", streams.unfollow, streams.stream_page),
        _page("/-/add", "feeds:write", adding.add_page),
        _form("/-/add", "feeds:write", adding.follow, adding.add_page),
        _form("/-/starter", "feeds:write", adding.take_starter, adding.add_page),
        _form("/-/import", "feeds:write", adding.import_opml, adding.add_page, MAX_OPML_BYTES + 4096),
        _page(f"{_FEED}/import", "feeds:write", adding.import_progress),
        _page("/-/export.opml", "feeds:write", adding.export_opml),
        _page("/-/new", "feeds:write", editor.editor),
        _form("/-/new", "feeds:write", editor.step, editor.editor),
        _page(f"{_FEED}/edit", "feeds:write", editor.editor),
        _form(f"{_FEED}/edit", "feeds:write", editor.step, editor.editor),
        _form(f"{_FEED}/delete", "feeds:write", editor.delete, editor.editor),
        # Prompt feeds
        _page(f"{_FEED}/verdicts", "feeds:read", tuning.verdicts),
        _form(f"{_FEED}/correct", "feeds:write", tuning.correct, tuning.verdicts),
        _form(f"{_FEED}/threshold", "feeds:write", tuning.move_threshold, tuning.verdicts),
        _form(f"{_FEED}/preview", "runs:write", tuning.try_sentence, tuning.verdicts),
        _form(f"{_FEED}/sentence", "feeds:write", tuning.use_sentence, tuning.verdicts),
        _page(f"{_FEED}/status", "feeds:read", runs.status),
        _page(f"{_FEED}/runs", "feeds:read", runs.feed_runs),
        _form(f"{_FEED}/runs", "runs:write", runs.start, runs.feed_runs),
        _form(f"{_FEED}/gate", "runs:write", runs.set_feed_gate, runs.feed_runs),
        _page(f"{_FEED}/ask", "feeds:read", runs.ask_page),
        _form(f"{_FEED}/ask", "feeds:read", runs.ask, runs.ask_page),
        _page("/-/runs", "feeds:read", runs.all_runs),
        _page("/-/runs/{id}", "feeds:read", runs.one_run),
        # Anyone may cancel their own question.
        _form("/-/runs/{id}/cancel", "feeds:read", runs.cancel, runs.one_run),
        _form("/-/gates", "admin", runs.set_kind_gate, runs.all_runs),
        # Sources and models
        _page("/-/health", "feeds:read", sources.health),
        _form("/-/health/refresh", "runs:write", sources.refresh, sources.health),
        _page("/-/sources", "admin", sources.sources),
        _form("/-/sources/check", "admin", sources.check, sources.sources),
        _form("/-/sources/remove", "admin", sources.remove, sources.sources),
        _page("/-/sources/document", "admin", sources.document),
        _form("/-/sources/document", "admin", sources.save, sources.document),
        _page("/-/models", "admin", models.models),
        _form("/-/models", "operator", models.connect, models.models),
        _form("/-/models/{id}", "operator", models.save, models.models),
        _form("/-/models/{id}/remove", "operator", models.remove, models.models),
        _form("/-/embedder", "operator", models.download_embedder, models.models),
        # Signing in
        _page("/-/sign-in", "public", account.sign_in_page),
        _form("/-/sign-in", "public", account.sign_in, account.sign_in_page),
        _page("/-/sign-in/{secret}", "public", account.link_page),
        _form("/-/sign-in/{secret}", "public", account.use_link, account.link_page),
        _form("/-/sign-out", "signed-in", account.sign_out, account.account),
        _form("/-/sign-out/elsewhere", "signed-in", account.sign_out_elsewhere, account.account),
        _page("/-/account", "signed-in", account.account),
        _form("/-/password", "signed-in", account.change_password, account.account),
        _form("/-/projects", "operator", account.create_project, account.account),
        _form("/-/projects/switch", "signed-in", account.switch_project, account.account),
        # Credentials
        _page("/-/tokens", "signed-in", credentials.tokens),
        _form("/-/tokens", "signed-in", credentials.create_token, credentials.tokens),
        _form("/-/tokens/revoke", "signed-in", credentials.revoke_token, credentials.tokens),
        _form("/-/tokens/revoke-key", "signed-in", credentials.revoke_key, credentials.tokens),
        _page(f"{_FEED}/share", "feeds:read", credentials.share),
        _form(f"{_FEED}/share", "feeds:read", credentials.create_key, credentials.share),
        _form(f"{_FEED}/share/revoke-key", "feeds:read", credentials.revoke_key, credentials.share),
        _page("/-/secrets", "admin", credentials.secrets),
        _form("/-/secrets", "admin", credentials.set_secret, credentials.secrets),
        _form("/-/secrets/delete", "admin", credentials.delete_secret, credentials.secrets),
        # People
        _page("/-/people", "admin", people.people),
        _form("/-/people/add", "admin", people.set_member, people.people),
        _form("/-/people/role", "admin", people.set_member, people.people),
        _form("/-/people/remove", "admin", people.remove_member, people.people),
        _form("/-/people/invite", "operator", people.invite, people.people),
        _form("/-/people/link", "operator", people.make_link, people.people),
        _form("/-/people/password", "operator", people.set_password, people.people),
        _form("/-/people/delete", "operator", people.delete_user, people.people),
        _page("/-/audit", "admin", people.audit),
    ]


def slug_routes(app: App) -> list[BaseRoute]:
    return [_page("/{slug}", "feeds:read", timeline.timeline)]


def _page(path: str, needs: Need, handler: Handler) -> BaseRoute:
    return route(path, handler, needs=needs)


def _form(path: str, needs: Need, action: Action, back: Handler, max_body: int = MAX_BODY_BYTES) -> BaseRoute:
    """If `action` fails, the page `back` is shown with the cause and with what was typed."""

    async def submit(request: Request, app: App, grant: Any) -> Response:
        typed = Typed(await request.form(max_files=1, max_fields=MAX_FORM_FIELDS))
        try:
            return await action(request, app, grant, typed)
        except HeadwaterError as error:
            request.scope["failure"] = Failure(request.scope["path"], typed, error.message, error.field)
            try:
                response = await back(request, app, grant)
            except HeadwaterError:
                raise error from None
            response.status_code = error.status
            response.headers.update(error_headers(error))
            return response

    submit.__name__ = action.__name__
    return route(path, submit, ("POST",), needs=needs, max_body=max_body)
