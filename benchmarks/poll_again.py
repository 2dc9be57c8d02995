"""Moves the clock on until every address of a home is due, and prints the CPU seconds of polling them all."""

import statistics
import time

POLLS = 3


async def main():
    from headwater import clock
    from headwater.app import open_app

    real, rounds = clock.now, []
    async with open_app() as app:
        for number in range(1, POLLS + 1):
            clock.now = lambda ahead=number * 3 * clock.HOUR: real() + ahead
            began = time.process_time()
            await app.sync.poll_due()
            rounds.append(time.process_time() - began)
    print(statistics.median(rounds))


if __name__ == "__main__":
    import uvloop

    uvloop.run(main())
