"""The tables, one module for each package that writes them."""

from headwater.store.tables import (
    access,
    alerts,
    apps,
    catalog,
    feeds,
    reading,
    runs,
    subscriptions,
    verdicts,
)
from headwater.store.tables.base import metadata

__all__ = [
    "access",
    "alerts",
    "apps",
    "catalog",
    "feeds",
    "metadata",
    "reading",
    "runs",
    "subscriptions",
    "verdicts",
]
