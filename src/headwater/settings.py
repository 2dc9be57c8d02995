"""What the operator sets in the environment: each field is `HEADWATER_<FIELD>`."""

import os
from pathlib import Path
from typing import Annotated

import msgspec
import platformdirs

from headwater.errors import Invalid

Seconds = Annotated[float, msgspec.Meta(gt=0)]
Count = Annotated[int, msgspec.Meta(gt=0)]


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    home: Path
    database_url: str | None = None
    key: str | None = None
    public_url: str | None = None
    contact: str | None = None
    trusted_proxies: str = "127.0.0.1"
    log_level: str = "info"
    page_deadline: Seconds = 5
    calls_per_minute: Count = 120_000
    run_deadline: Seconds = 4 * 3600
    embedded_models: bool = True
    sift_limit: Count = 2000
    runs_per_day: Count = 1000
    tokens_per_day: Count = 20_000_000
    keep_runs_days: Count = 90
    keep_audit_days: Count = 90

    def __repr__(self) -> str:
        # The key and the database URL are secrets.
        return f"Settings(home={self.home!r})"


def load_settings() -> Settings:
    given = {
        name: value
        for name in Settings.__struct_fields__
        if (value := os.environ.get(f"HEADWATER_{name.upper()}", "").strip())
    }
    home = Path(given.pop("home", "") or platformdirs.user_data_dir("headwater")).expanduser().absolute()
    try:
        return msgspec.convert({**given, "home": home}, Settings, strict=False)
    except msgspec.ValidationError as error:
        problem, _, name = str(error).partition(" - at `$.")
        raise Invalid(f"HEADWATER_{name.rstrip('`').upper()}: {problem}") from None
