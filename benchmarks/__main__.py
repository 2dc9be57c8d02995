"""`python -m benchmarks [NAME ...]`: Headwater beside its peers, in one run."""

import argparse
import sys

import aiohttp
import uvloop

from benchmarks import aged, apps, browser, live, load, synced
from benchmarks.harness import Bench, started

BENCHMARKS = {
    "start": load.start,
    "small": synced.small,
    "opml": synced.opml,
    "apps": apps.apps,
    "requests": live.requests,
    "slow": live.slow,
    "large": synced.large,
    "aged": aged.aged,
    "models": aged.models,
    "busy": load.busy,
    "browser": browser.budget,
    "soak": load.soak,
}


async def main(options):
    names = options.names or list(BENCHMARKS)
    count = synced.LARGE if {"large", "busy", "opml"} & set(names) else synced.SMALL
    async with (
        started(sys.executable, "-m", "benchmarks.upstream", str(count)) as upstream,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
    ):
        base = (await upstream.stdout.readline()).decode().strip()
        bench = Bench(http, base, options.postgres, options.soak_minutes, options.aged_items)
        for name in names:
            await BENCHMARKS[name](bench)


parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"Of {', '.join(BENCHMARKS)}. All by default.")
parser.add_argument(
    "--postgres", metavar="URL", help="A server to use instead of SQLite, without a database."
)
parser.add_argument("--soak-minutes", type=float, default=10)
parser.add_argument("--aged-items", type=int, default=1_000_000)
options = parser.parse_args()
if unknown := set(options.names) - set(BENCHMARKS):
    parser.error(f"there is no benchmark named {', '.join(unknown)}")
uvloop.run(main(options))
