"""Every tool. MCP, the agent loop and the reference page all start here."""

from headwater.tools import analysis, catch_up, feeds, items, manuals, read_state, runs, sources, timeline

TOOLS = {
    tool.name: tool
    for tool in (
        sources.FEED_SOURCES,
        feeds.FEED_LIST,
        timeline.FEED_READ,
        timeline.FEED_ITEM,
        catch_up.CATCH_UP,
        read_state.MARK_READ,
        manuals.MANUAL_READ,
        runs.RUN_GET,
        items.SEARCH_ITEMS,
        items.GET_ITEM,
        items.ADD_ITEM,
        items.MINT_ITEM,
        analysis.ANALYZE_ITEM,
        items.INBOX_POST,
        feeds.FEED_CREATE,
        runs.FEED_RUN,
        sources.SOURCE_SYNC,
        runs.RUN_CANCEL,
    )
}
