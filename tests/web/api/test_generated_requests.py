"""Schemathesis against the OpenAPI document. For a long run, set HEADWATER_TEST_EXAMPLES=200."""

import asyncio
import os
import sys
from pathlib import Path

from tests.support.ode_source import OdeSource
from tests.support.offline import close_built_ins
from tests.support.server import running

LONG = os.environ.get("HEADWATER_TEST_EXAMPLES")

# Mostly names that exist, so that requests get past the first lookup. The feed must outlive the run.
CONFIG = """
[dictionaries.slugs]
values = ["boats"]
[dictionaries.sources]
values = ["ode", "catalog"]
[dictionaries.ids]
values = ["1", "harbour-1", "{run}"]
[parameters]
"path.slug" = {{ dictionary = "slugs", probability = 0.8 }}
"path.id" = {{ dictionary = "ids", probability = 0.6 }}
"query.sourceId" = {{ dictionary = "sources", probability = 0.8 }}
"body.sourceId" = {{ dictionary = "sources", probability = 0.8 }}
"body.streams[*].source" = {{ dictionary = "sources", probability = 0.9 }}
[[operations]]
include-operation-id = ["delete_feed", "put_feed"]
parameters = {{ "path.slug" = "spare" }}
"""


async def test_no_generated_request_gets_a_500_or_an_undeclared_answer(app, serve, settings, tmp_path):
    close_built_ins(settings)
    source = await OdeSource(signalsAccepted=["REPORT", "REQUEST"]).start(serve)
    source.install(settings).fill("harbour", 3)
    async with running(app) as client:
        await client.put(
            "/api/v1/feeds/boats", {"streams": [{"source": "ode", "selector": "harbour"}], "prompt": "Boats"}
        )
        await client.post("/api/v1/clip", {"sourceId": "ode", "itemId": "harbour-1"})
        run = (await client.post("/api/v1/feeds/boats/runs")).json()
        (tmp_path / "schemathesis.toml").write_text(CONFIG.format(run=run["id"]))
        options = {
            "header": f"Authorization: Bearer {client.token}",
            "checks": "not_a_server_error,response_schema_conformance,content_type_conformance",
            "phases": "coverage,fuzzing" if LONG else "fuzzing",
            "max-examples": LONG or 3,
            "seed": 1,
            "generation-database": "none",
            "suppress-health-check": "all",
        }
        process = await asyncio.create_subprocess_exec(
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{client.base}/api/v1/openapi.json",
            *(f"--{name}={value}" for name, value in options.items()),
            cwd=tmp_path,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        report = (await process.communicate())[0].decode()
    print(report)
    assert process.returncode == 0
