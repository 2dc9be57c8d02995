"""The Google Reader API, by which reading apps sync."""

import re

from starlette.routing import BaseRoute

from headwater.web.greader import articles, icons, login, marking, organising, subscriptions
from headwater.web.greader.calls import PREFIX, call, plain_error
from headwater.web.routing import route

# Some apps add the prefix to the address and some do not, and some double a slash. Only paths of several
# segments match, so a feed can still live at /reader or /accounts.
_SPELLINGS = re.compile(r"(?:/+api/greader\.php)*/+(?:(accounts)/+(?=ClientLogin)|reader/+api/+0/+)")


def usual_path(path: str) -> str:
    """For a path of this API, the spelling that its route has. Any other path stays as it is."""
    if found := _SPELLINGS.match(path):
        return f"{PREFIX}/{found[1] or 'reader/api/0'}/{path[found.end() :]}"
    return path


def routes() -> list[BaseRoute]:
    return [
        call("GET,POST", "stream/items/contents", articles.item_contents),
        call("GET", "stream/items/ids", articles.item_ids),
        call("GET", "stream/contents", articles.stream_contents),
        call("GET", "stream/contents/{stream:path}", articles.stream_contents),
        call("POST", "edit-tag", marking.edit_tag),
        call("POST", "mark-all-as-read", marking.mark_all_as_read),
        call("GET", "token", login.token),
        call("GET", "user-info", login.user_info),
        call("GET", "tag/list", subscriptions.tag_list),
        call("GET", "subscription/list", subscriptions.subscription_list),
        call("GET", "unread-count", subscriptions.unread_count),
        call("GET", "subscription/export", organising.export_opml),
        call("POST", "subscription/import", organising.import_opml, changes=True, is_form=False),
        call("POST", "subscription/quickadd", organising.quickadd, changes=True),
        call("POST", "subscription/edit", organising.edit_subscription, changes=True),
        call("POST", "rename-tag", organising.rename_folder, changes=True),
        call("POST", "disable-tag", organising.remove_folder, changes=True),
        route(
            f"{PREFIX}/accounts/ClientLogin", login.client_login, ["POST"], needs="public", errors=plain_error
        ),
        route(f"{PREFIX}/icons/{{name}}", icons.icon, needs="public", errors=plain_error),
        route(PREFIX, login.greeting, needs="public"),
    ]
