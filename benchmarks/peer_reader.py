"""Times the `reader` library. Runs in the peers' own environment: FOLDER BASE COUNT WORD, and prints JSON."""

import json
import sys
import time

import reader

folder, base, count, word = sys.argv[1:]


def timed(clock, call, times=1):
    began = clock()
    for _ in range(times):
        call()
    return (clock() - began) / times


def update():
    for number in range(int(count)):
        library.add_feed(f"{base}/feeds/{number}")
    library.update_feeds(workers=8)


library = reader.make_reader(f"{folder}/reader.sqlite")
figures = {"version": reader.__version__, "update": timed(time.perf_counter, update)}
figures["index"] = timed(time.perf_counter, library.update_search)
assert library.get_entry_counts().total == int(count) * 50
figures["page"] = min(
    timed(time.process_time, lambda: list(library.get_entries(limit=20)), 300) for _ in range(3)
)
figures["search"] = min(
    timed(time.perf_counter, lambda: list(library.search_entries(word, limit=20)), 3) for _ in range(3)
)
print(json.dumps(figures))
