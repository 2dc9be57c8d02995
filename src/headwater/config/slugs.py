"""A feed's address: what may be a slug, and how one is made from a title."""

import re
from collections.abc import Container

from anyascii import anyascii

from headwater.errors import Invalid

MAX_SLUG_LENGTH = 64

RESERVED = frozenset({
    "api", "auth", "enroll", "graphiql", "graphql", "jobs", "mcp", "metrics", "ode",
    "references", "resources", "runs", "settings", "up",
})  # fmt: skip

_SLUG = re.compile(r"[a-z0-9][a-z0-9_-]*")


def check_slug(slug: str) -> None:
    if slug.lower() in RESERVED:
        raise Invalid.at("slug", f"{slug!r} is reserved for the server's own use. Choose another.")
    if len(slug) > MAX_SLUG_LENGTH or not _SLUG.fullmatch(slug):
        raise Invalid.at(
            "slug",
            f"use 1 to {MAX_SLUG_LENGTH} lower-case letters, digits, hyphens and underscores, "
            "starting with a letter or digit.",
        )


def free_slug(title: str, taken: Container[str]) -> str:
    base = re.sub(r"[^a-z0-9]+", "-", anyascii(title).lower())[: MAX_SLUG_LENGTH - 8].strip("-") or "feed"
    slug, number = base, 1
    while slug in taken or slug in RESERVED:
        number += 1
        slug = f"{base}-{number}"
    return slug
