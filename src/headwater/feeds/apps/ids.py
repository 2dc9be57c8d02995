"""The numbers by which an app knows articles. Apps need them below 10**15.

One item can be several articles: itself, a match of each keyword feed that holds it, and each pick of it.
So the ids are divided into *blocks*. The first is for items and the last for picks, and each keyword feed
gets one of those between. An app id is the start of a block plus an arrival number.
"""

from collections.abc import Iterable

# Arrival numbers follow the clock's milliseconds, and stay below this for 150 years.
BLOCK_SIZE = 5 * 10**12
ITEMS, PICKS = 0, 100
FIRST_PICK = PICKS * BLOCK_SIZE

_FOR_FEEDS = range(ITEMS + 1, PICKS)


def app_id_of(number: int, block: int) -> int:
    return block * BLOCK_SIZE + number


def parts_of(app_id: int) -> tuple[int, int]:
    """Its arrival number and its block. Lists are in this order."""
    block = min(app_id // BLOCK_SIZE, PICKS)
    return app_id - block * BLOCK_SIZE, block


def blocks_for(feed_ids: Iterable[int]) -> dict[int, int]:
    """The feed in each block. Its id chooses the block, so that it stays while other feeds come and go."""
    blocks: dict[int, int] = {}
    for id in sorted(feed_ids)[: len(_FOR_FEEDS)]:
        choices = (_FOR_FEEDS[(id + step) % len(_FOR_FEEDS)] for step in range(len(_FOR_FEEDS)))
        blocks[next(block for block in choices if block not in blocks)] = id
    return blocks
