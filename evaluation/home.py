"""The home in which evaluations run. It keeps vectors and answers, so a second run costs little."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import yaml

from headwater.access.grant import Grant
from headwater.app import App, open_app
from headwater.settings import Settings

HOME = Path(__file__).parents[1] / ".cache" / "evaluation"


@asynccontextmanager
async def evaluating(
    model: tuple[str, str] | None = None, home: Path = HOME, embedded: bool = True
) -> AsyncIterator[tuple[App, Grant]]:
    """`model` is a base URL and a name."""
    for folder in ("sources", "models"):
        (home / folder).mkdir(parents=True, exist_ok=True)
    (home / "sources" / "rss.yaml").write_text("protocol: rss\nallowPrivateHosts: 127.0.0.1\n")
    document = home / "models" / "judge.yaml"
    document.unlink(missing_ok=True)
    if model:
        document.write_text(
            yaml.safe_dump({"baseUrl": model[0], "roles": {"fast": model[1]}, "timeout": 1800})
        )
    async with open_app(Settings(home=home, embedded_models=embedded, runs_per_day=10**6)) as app:
        yield app, await app.access.grants.operator("default")
