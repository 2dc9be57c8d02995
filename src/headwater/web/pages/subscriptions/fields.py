"""The fields that several of these forms share: a folder, and a login."""

from msgspec.structs import fields, replace

from headwater.access.logins import Login
from headwater.config.feed import ALL, MAX_TITLE_LENGTH
from headwater.config.project import Project
from headwater.errors import Invalid
from headwater.subscriptions.moving import folder_slug
from headwater.web.pages.forms import Typed
from headwater.web.pages.words import natural

_SHOWN_AGAIN = ("username", "user_agent")


def folder_choices(project: Project) -> list[tuple[str, str]]:
    """The slug and title of each plain feed but `/all`."""
    plain = [(feed.slug, feed.title) for feed in project.feeds.values() if feed.is_folder]
    return sorted(plain, key=lambda folder: natural(folder[1]))


def chosen_folder(project: Project, form: Typed, field: str) -> tuple[str, str | None]:
    """Its slug and, if one was typed, its title. With no folder, the slug is that of `/all`."""
    if title := " ".join(form.text("newFolder").split())[:MAX_TITLE_LENGTH]:
        return folder_slug(project, title), title
    slug = form.text(field) or ALL
    if slug not in project.feeds:
        raise Invalid("That folder was deleted after this page was opened. Choose another.")
    return slug, None


def typed_login(form: Typed, stored: Login | None = None) -> Login:
    """A secret is never shown again, so one that is left empty stays as it is stored."""
    typed = {field.name: form.text(f"login.{field.encode_name}") for field in fields(Login)}
    typed = {name: value if name == "password" else value.strip() for name, value in typed.items()}
    return replace(
        stored or Login(), **{name: value for name, value in typed.items() if value or name in _SHOWN_AGAIN}
    )
