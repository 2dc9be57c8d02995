"""Times the `reader` library. Runs in the peers' own environment: FOLDER BASE COUNT WORD, and prints JSON."""

import json
import sys
import time

import reader

folder, base, count, word = sys.argv[1:]


def timed(call):
    """Seconds on the clock, and of CPU."""
    clock, cpu = time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - clock, time.process_time() - cpu


def make_searchable():
    for number in range(int(count)):
        library.add_feed(f"{base}/feeds/{number}")
    library.update_feeds(workers=8)
    library.update_search()


library = reader.make_reader(f"{folder}/reader.sqlite")
figures = {"version": reader.__version__, "searchable": timed(make_searchable)}
assert library.get_entry_counts().total == int(count) * 50
figures["search"] = min(timed(lambda: list(library.search_entries(word, limit=20)))[1] for _ in range(5))
print(json.dumps(figures))
