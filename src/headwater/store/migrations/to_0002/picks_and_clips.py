"""Picks and clips get their times, and one counter takes over from the three that numbered arrivals."""

from headwater.store.migrations.to_0002 import sql

# Format 0001 kept neither time, so each is the best that can still be told.
_PICKS = """
    INSERT INTO picks (id, project_id, feed_id, item_id, published_at, picked_at, feed, run, score)
    SELECT old.id, old.project_id, old.feed_id, old.item_id, published_at,
        coalesce(runs.created_at, judged_at, arrived_at), old.feed, old.run, score
    FROM old_picks AS old
    JOIN items ON items.id = old.item_id
    LEFT JOIN runs ON runs.id = old.run
    LEFT JOIN (
        SELECT feed_id, item_id, max(score) AS score, max(judged_at) AS judged_at FROM verdicts
        WHERE item_id IS NOT NULL GROUP BY feed_id, item_id
    ) AS judged ON judged.feed_id = old.feed_id AND judged.item_id = old.item_id
"""
_CLIPS = """
    INSERT INTO clips (id, project_id, user_id, item_id, clipped_at)
    SELECT old.id, old.project_id, user_id, item_id, max(arrived_at) OVER (ORDER BY old.id)
    FROM old_clips AS old JOIN items ON items.id = item_id
"""


def upgrade() -> None:
    sql.run(_PICKS)
    sql.run(_CLIPS)
    last = max(sql.last_id(table) for table in ("old_items", "old_picks", "old_clips"))
    sql.run("UPDATE arrival_counter SET number = :last", last=last)
