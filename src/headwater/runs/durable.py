"""The only module that knows DBOS, which hands each run to exactly one process, and again after a crash.

A run is one workflow, named by the run's id and given nothing else. What the run must remember it
stores in our own tables, so DBOS's state is disposable: `dispatch` rebuilds it from the active runs,
and neither a backup nor a move copies it. All of this blocks, and is called in a thread.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Collection, Coroutine, Mapping
from typing import Any

from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID
from sqlalchemy import URL

from headwater.runs.record import ATTENDED

RUNS_AT_ONCE = 4
MAX_RESUMES = 20

# The workflow below never changes, and DBOS resumes only the workflows of its own version.
_VERSION = "1"
# A question must not wait behind hours of sifting.
_QUEUES = ("feeds", "attended")
# `dispatch` wakes the queues, so their own polling is only a net.
_POLL_SECONDS = 30
_SWEEP_SECONDS = 600
_UNFINISHED = ("ENQUEUED", "PENDING")


class Durable:
    def __init__(
        self,
        url: URL,
        worker: str,
        loop: asyncio.AbstractEventLoop,
        execute: Callable[[str], Coroutine[Any, Any, None]],
    ) -> None:
        # With a handler in place DBOS adds none of its own, and its lines go through our formatter.
        logging.getLogger("dbos").handlers = [logging.NullHandler()]
        self._dbos = DBOS(
            config={
                "name": "headwater",
                "system_database_url": url.render_as_string(hide_password=False),
                "sys_db_pool_size": 4,
                "application_version": _VERSION,
                "executor_id": worker,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "ERROR",
                "use_listen_notify": False,
                # We send no notifications, but closing waits out one such sleep.
                "notification_listener_polling_interval_sec": 0.1,
            }
        )

        # DBOS keeps to its own loop: on ours it would replace the default thread pool.
        @DBOS.step(name="execute")
        async def step(run_id: str) -> None:
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(execute(run_id), loop))

        @DBOS.workflow(name="run", max_recovery_attempts=MAX_RESUMES)
        async def workflow(run_id: str) -> None:
            await step(run_id)

        self._workflow = workflow
        self._closing = threading.Lock()
        self._sweep_at = 0.0
        try:
            DBOS.launch()
            for queue in _QUEUES:
                DBOS.register_queue(
                    queue, worker_concurrency=RUNS_AT_ONCE, polling_interval_sec=_POLL_SECONDS
                )
        except BaseException:
            self.close()
            raise

    def dispatch(self, kinds: Mapping[str, str], alive: Callable[[], Collection[str]]) -> list[str]:
        """Gets each of these runs, given as id and kind, under way. Returns those that DBOS has given up."""
        found = DBOS.list_workflows(workflow_ids=list(kinds), load_input=False, load_output=False)
        for run_id in sorted(kinds.keys() - {w.workflow_id for w in found}, key=list(kinds).index):
            with SetWorkflowID(run_id):
                DBOS.enqueue_workflow(_QUEUES[kinds[run_id] in ATTENDED], self._workflow, run_id)
        # Asked only now, since a worker that took one of these had announced itself before.
        holders = {w.executor_id for w in found if w.status == "PENDING" and w.executor_id}
        if holders and (dead := holders.difference(alive())):
            DBOS.recover_workflows(sorted(dead))
        for queue in _QUEUES:
            DBOS.wake_queue(queue)
        # An active run whose workflow has ended cleanly gets a new one next time.
        ended = [w for w in found if w.status not in _UNFINISHED]
        self._forget([w.workflow_id for w in ended])
        return [w.workflow_id for w in ended if w.status != "SUCCESS"]

    def close(self) -> None:
        """A second caller waits for the first."""
        with self._closing:
            # DBOS waits for a lost database for ever, in threads that the process joins before it exits.
            # It has this switch, but offers it only to its clients.
            if database := self._dbos._sys_db_field:
                database._retry_connection_errors = False
            DBOS.destroy(destroy_registry=True)

    def _forget(self, ids: list[str]) -> None:
        """Deletes these workflows and, now and then, those of all the runs that have ended."""
        if time.monotonic() > self._sweep_at:
            self._sweep_at = time.monotonic() + _SWEEP_SECONDS
            done = DBOS.list_workflows(status="SUCCESS", limit=10_000, load_input=False, load_output=False)
            ids += [workflow.workflow_id for workflow in done]
        if ids:
            DBOS.delete_workflows(ids)
