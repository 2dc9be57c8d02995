"""Each page and form for reading, with what its caller needs."""

from starlette.routing import BaseRoute

from headwater.web.pages.reading import (
    adding,
    catch_up,
    editor,
    entries,
    images,
    inbox,
    marking,
    mutes,
    runs,
    search,
    streams,
    teaching,
    timeline,
    tuning,
)
from headwater.web.pages.routing import FEED, form_route, page_route
from headwater.web.pages.subscriptions import one


def routes() -> list[BaseRoute]:
    return [
        page_route("/", "feeds:read", timeline.home),
        page_route("/-/image", "feeds:read", images.image),
        # Reading
        page_route("/-/unread", "feeds:read", marking.counts),
        page_route(f"{FEED}/subscriptions", "feeds:read", marking.folder),
        form_route("/-/read", "feeds:read", marking.mark, marking.refused),
        form_route("/-/read/all", "feeds:read", marking.mark_all, marking.refused),
        form_route("/-/read/undo", "feeds:read", marking.undo, marking.refused),
        form_route("/-/preferences", "feeds:read", marking.prefer, marking.refused),
        page_route(f"{FEED}/catch-up", "feeds:read", catch_up.catch_up),
        form_route(f"{FEED}/catch-up", "feeds:read", catch_up.done, catch_up.catch_up),
        page_route("/-/story", "catalog:read", entries.story),
        page_route("/-/entry", "feeds:read", entries.live_entry),
        page_route("/-/items/{id}", "catalog:read", entries.item),
        page_route("/-/items/{id}/file", "catalog:read", entries.file),
        form_route("/-/items/{id}/full-text", "catalog:read", entries.full_text, entries.item, audited=True),
        form_route("/-/clip", "clips", entries.clip, timeline.clips),
        page_route("/-/signal", "signals:write", entries.signal_page),
        form_route("/-/signal", "signals:write", entries.signal, entries.signal_page),
        page_route("/-/search", "catalog:read", search.search),
        form_route("/-/search/feed", "feeds:write", search.save_as_feed, search.search),
        page_route("/-/mutes", "feeds:read", mutes.mutes),
        form_route("/-/mutes", "feeds:read", mutes.add, mutes.mutes),
        form_route("/-/mutes/picks", "feeds:read", mutes.add, mutes.mutes),
        form_route("/-/mutes/remove", "feeds:read", mutes.remove, mutes.mutes),
        page_route("/-/clips", "catalog:read", timeline.clips),
        page_route("/-/inbox", "catalog:read", inbox.inbox),
        form_route("/-/inbox/dismiss", "catalog:write", inbox.dismiss, inbox.inbox),
        page_route("/-/streams/{id}", "feeds:read", streams.stream_page),
        # Following
        form_route("/-/streams/{id}/unfollow", "feeds:write", one.unfollow, streams.stream_page),
        form_route("/-/streams/{id}/restore", "feeds:write", one.restore, streams.stream_page),
        page_route("/-/add", "feeds:write", adding.add_page),
        form_route("/-/add", "feeds:write", adding.follow, adding.add_page),
        form_route("/-/starter", "feeds:write", adding.take_starter, adding.add_page),
        page_route("/-/new", "feeds:write", editor.editor),
        form_route("/-/new", "feeds:write", editor.step, editor.editor),
        page_route(f"{FEED}/edit", "feeds:write", editor.editor),
        form_route(f"{FEED}/edit", "feeds:write", editor.step, editor.editor),
        page_route(f"{FEED}/delete", "feeds:write", editor.ask_to_delete),
        form_route(f"{FEED}/delete", "feeds:write", editor.delete, editor.ask_to_delete),
        # Prompt feeds
        page_route(f"{FEED}/verdicts", "feeds:read", tuning.verdicts),
        form_route(f"{FEED}/correct", "feeds:write", tuning.correct, tuning.verdicts),
        page_route(f"{FEED}/teach", "feeds:write", teaching.teach_page),
        form_route(f"{FEED}/teach", "feeds:write", teaching.answer, teaching.teach_page),
        page_route("/-/likeliest", "catalog:read", teaching.while_typing),
        form_route(f"{FEED}/threshold", "feeds:write", tuning.move_threshold, tuning.verdicts),
        form_route(f"{FEED}/preview", "runs:write", tuning.try_sentence, tuning.verdicts),
        form_route(f"{FEED}/sentence", "feeds:write", tuning.use_sentence, tuning.verdicts),
        page_route(f"{FEED}/status", "feeds:read", runs.status),
        page_route(f"{FEED}/runs", "feeds:read", runs.feed_runs),
        form_route(f"{FEED}/runs", "runs:write", runs.start, runs.feed_runs),
        form_route(f"{FEED}/gate", "runs:write", runs.set_feed_gate, runs.feed_runs),
        page_route(f"{FEED}/ask", "feeds:read", runs.ask_page),
        form_route(f"{FEED}/ask", "feeds:read", runs.ask, runs.ask_page, audited=True),
        page_route("/-/runs", "feeds:read", runs.all_runs),
        page_route("/-/runs/{id}", "feeds:read", runs.one_run),
        # Anyone may cancel their own question.
        form_route("/-/runs/{id}/cancel", "feeds:read", runs.cancel, runs.one_run, audited=True),
        form_route("/-/gates", "admin", runs.set_kind_gate, runs.all_runs),
    ]
