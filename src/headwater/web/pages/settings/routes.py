"""Each page and form for settings, with what its caller needs."""

from starlette.routing import BaseRoute

from headwater.web.pages.routing import FEED, form_route, page_route
from headwater.web.pages.settings import account, alerts, apps, blocks, credentials, models, people, sources


def routes() -> list[BaseRoute]:
    return [
        # Sources and models
        page_route("/-/sources", "admin", sources.sources),
        form_route("/-/sources/check", "admin", sources.check, sources.sources),
        form_route("/-/sources/remove", "admin", sources.remove, sources.sources),
        page_route("/-/sources/document", "admin", sources.document),
        form_route("/-/sources/document", "admin", sources.save, sources.document),
        page_route("/-/sources/blocks", "admin", blocks.show),
        form_route("/-/sources/blocks", "admin", blocks.save, blocks.show),
        page_route("/-/models", "admin", models.models),
        form_route("/-/models", "operator", models.connect, models.models),
        form_route("/-/models/{id}", "operator", models.save, models.models),
        form_route("/-/models/{id}/use", "operator", models.use, models.models),
        form_route("/-/models/{id}/remove", "operator", models.remove, models.models),
        # Alerts
        page_route("/-/alerts", "admin", alerts.alerts),
        form_route("/-/alerts", "admin", alerts.save, alerts.alerts),
        form_route("/-/alerts/test", "admin", alerts.test, alerts.alerts),
        form_route("/-/alerts/discard", "admin", alerts.discard, alerts.alerts),
        form_route("/-/alerts/remove", "admin", alerts.remove, alerts.alerts),
        # Reading apps
        page_route("/-/apps", "signed-in", apps.apps),
        form_route("/-/apps", "signed-in", apps.create_password, apps.apps),
        form_route("/-/apps/keep", "feeds:write", apps.keep, apps.apps),
        # Signing in
        page_route("/-/sign-in", "public", account.sign_in_page),
        form_route("/-/sign-in", "public", account.sign_in, account.sign_in_page),
        page_route("/-/sign-in/{secret}", "public", account.link_page),
        form_route("/-/sign-in/{secret}", "public", account.use_link, account.link_page),
        form_route("/-/sign-out", "signed-in", account.sign_out, account.account),
        form_route("/-/sign-out/elsewhere", "signed-in", account.sign_out_elsewhere, account.account),
        page_route("/-/account", "signed-in", account.account),
        form_route("/-/password", "signed-in", account.change_password, account.account),
        form_route("/-/projects", "operator", account.create_project, account.account),
        form_route("/-/projects/switch", "signed-in", account.switch_project, account.account),
        # Credentials
        page_route("/-/tokens", "signed-in", credentials.tokens),
        form_route("/-/tokens", "signed-in", credentials.create_token, credentials.tokens),
        form_route("/-/tokens/revoke", "signed-in", credentials.revoke_token, credentials.tokens),
        form_route("/-/tokens/revoke-key", "signed-in", credentials.revoke_key, credentials.tokens),
        page_route(f"{FEED}/share", "feeds:read", credentials.share),
        form_route(f"{FEED}/share", "feeds:read", credentials.create_key, credentials.share, audited=True),
        form_route(
            f"{FEED}/share/revoke-key", "feeds:read", credentials.revoke_key, credentials.share, audited=True
        ),
        page_route("/-/secrets", "admin", credentials.secrets),
        form_route("/-/secrets", "admin", credentials.set_secret, credentials.secrets),
        form_route("/-/secrets/delete", "admin", credentials.delete_secret, credentials.secrets),
        # People
        page_route("/-/people", "admin", people.people),
        form_route("/-/people/add", "admin", people.add_member, people.people),
        form_route("/-/people/role", "admin", people.change_role, people.people),
        form_route("/-/people/remove", "admin", people.remove_member, people.people),
        form_route("/-/people/invite", "operator", people.invite, people.people),
        form_route("/-/people/link", "operator", people.make_link, people.people),
        form_route("/-/people/revoke-link", "operator", people.revoke_link, people.people),
        form_route("/-/people/password", "operator", people.set_password, people.people),
        form_route("/-/people/delete", "operator", people.delete_user, people.people),
        page_route("/-/audit", "admin", people.audit),
    ]
