"""Any ASGI application on loopback, in the test's own loop."""

import asyncio
from contextlib import asynccontextmanager

import uvicorn

from headwater.web.process import UVICORN_OPTIONS, listen


@asynccontextmanager
async def serving_asgi(application):
    """Gives the base URL."""
    config = uvicorn.Config(application, lifespan="off", **UVICORN_OPTIONS)
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    with listen("127.0.0.1", 0) as listener:
        await server.startup([listener])
        # This gives replies their Date header, as the main loop of a real server does.
        await server.on_tick(0)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            # `Server.shutdown` would sleep for a tenth of a second in every test.
            for each in server.servers:
                each.close()
            for connection in list(server.server_state.connections):
                connection.transport.abort()
            for task in (tasks := list(server.server_state.tasks)):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
