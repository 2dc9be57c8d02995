"""From a template to a response: the frame, the sidebar and the headers that every page has."""

import re
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any
from urllib.parse import quote, urlencode

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from headwater.access.grant import Grant
from headwater.app import App
from headwater.markup import counted, web_url
from headwater.timeline.filter import join_terms
from headwater.web.auth import PROJECT_FIELD
from headwater.web.pages import assets, words
from headwater.web.pages.forms import Form, Typed
from headwater.web.pages.sidebar import Sidebar

# Only players may come from elsewhere, and none loads before it is pressed.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "manifest-src 'self'; media-src http: https:; frame-src https:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "X-DNS-Prefetch-Control": "off"}
_FORM_TAG = re.compile(r'<form method="post"[^>]*>')
_MESSAGES = ("done", "marked", "undo")

# An address names one of these by its key, so no link can put words of its own on a page.
_DONE = {
    "saved": "Saved.",
    "removed": "Removed.",
    "followed": "Added to this feed.",
    "already": "You already follow this.",
    "password": "Your password is changed, and your other sessions have ended.",
    "elsewhere": "Your other sessions and your unused sign-in links have ended.",
    "connected": "The model answered and is in use. Now write a feed as a sentence.",
    "standing-by": "The model answered. Nothing is sent to it until you choose to use it.",
    "corrected": "Noted. The picks have learnt from it.",
    "moved": "The picks now follow the new threshold.",
    "channel": "The test went through, and the channel is saved. Now choose it on a feed's Edit page.",
    "tested": "The test went through.",
    "clipped": "Clipped.",
    "link-clipped": "The link is clipped, but no text could be read from its page.",
    "unread": "Marked unread.",
    "undone": "They are unread again.",
    "refreshed": "Checked again.",
}


class _Environment(Environment):
    # In these templates a dot is always an attribute. Jinja's own look-up takes a fifth of a timeline page's
    # time.
    getattr = staticmethod(getattr)  # type: ignore[assignment]


templates = _Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    auto_reload=False,
)
templates.globals |= {"assets": assets.ADDRESSES, "as_moment": words.as_moment, "nonce": token_hex}
templates.filters |= {
    "relative": words.relative,
    "counted": counted,
    "web_url": web_url,
    "bars": words.bars,
    "without_commands": words.without_commands,
    "terms": join_terms,
    "json": lambda value: msgspec.json.format(msgspec.json.encode(value)).decode(),
}


def link(path: str, **query: object) -> str:
    """`path`, with those parameters that have a value."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}{'&' if '?' in path else '?'}{urlencode(given)}" if given else path


templates.globals["link"] = link


def redirect(path: str, **query: object) -> Response:
    return RedirectResponse(link(path, **query), 303)


def is_part(request: Request) -> bool:
    """Whether the script is asking, and so needs no frame."""
    return "part" in request.query_params


def render(request: Request, template: str, /, *, layout: str = "alone.html", **values: Any) -> Response:
    failure = request.scope.get("failure")
    body = templates.get_template(template).render(
        values,
        layout="part.html" if is_part(request) else layout,
        path=request.scope["path"],
        failure=failure,
        at=partial(Form, failure),
    )
    if grant := request.scope.get("grant"):
        # The field is added here so that no template can forget it. A project's name needs no escaping.
        field = f'<input type="hidden" name="{PROJECT_FIELD}" value="{grant.project}">'
        body = _FORM_TAG.sub(lambda tag: tag[0] + field, body)
    # The reply to a form can show a new credential.
    headers = {**_HEADERS, "Cache-Control": "no-store"} if request.method == "POST" else _HEADERS
    return HTMLResponse(body, headers=headers)


async def page(request: Request, app: App, grant: Grant, template: str, /, **values: Any) -> Response:
    """A page in the frame. If it has a `feed` or a `subscription`, the sidebar marks it."""
    if not is_part(request):
        feed, query = values.get("feed"), Typed(request.query_params)
        values["sidebar"] = None
        if grant.allows("feeds:read"):
            unread, project = await app.read_state.unread(grant), await app.config.of(grant.project_id)
            values["sidebar"] = Sidebar(project, unread, feed, values.get("subscription"))
        if feed:
            values["unsent"] = await app.outbox.failure(grant, feed) if feed.definition.webhook else None
        values |= {
            "preferences": values.get("preferences") or await app.preferences.of(grant),
            "return_to": _here(request),
            "undoable": query.has("marked") and (query.number("marked", int) or 0, query.text("undo")),
            "waiting": await app.catalog.inbox.count(grant) if grant.allows("catalog:read") else 0,
            "outage": app.db.outage.cause,
            "done": _DONE.get(request.query_params.get("done", "")),
        }
    return render(request, template, layout="frame.html", grant=grant, **values)


def _here(request: Request) -> str:
    """Where a form on this page returns to, without the message about the last one."""
    if request.method != "GET":
        return "/"
    kept = {name: value for name, value in request.query_params.items() if name not in _MESSAGES}
    return f"{quote(request.scope['path'])}?{urlencode(kept)}".removesuffix("?")
