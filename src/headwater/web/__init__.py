"""The HTTP server: API, pages, MCP, Ode and syndication."""
