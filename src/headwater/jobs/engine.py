"""The only module that knows DBOS, which hands each job to exactly one process, and again after a crash.

Every job is the same workflow, on the queue of its kind. All of this blocks, and is called in a thread.
"""

import asyncio
import logging
import secrets
from collections.abc import Callable, Collection, Coroutine, Mapping
from typing import Any

from dbos import DBOS, DBOSPortableJSONSerializer, Debouncer, SetEnqueueOptions, SetWorkflowID
from sqlalchemy import URL

from headwater.jobs.kinds import JobKind

# Tries a job once. It gives None if that settles the job, else the least seconds before another try.
Attempt = Callable[[str, str], Coroutine[Any, Any, float | None]]

# DBOS resumes only the workflows of its own version. Raise it when the workflow's steps change.
_VERSION = "2"
# `tend` wakes the queues that have work, so their own polling is only a fallback.
_POLL_SECONDS = 60
_MAX_RESUMES = 30
_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


class Engine:
    def __init__(
        self,
        url: URL,
        worker: str,
        kinds: Mapping[str, JobKind],
        loop: asyncio.AbstractEventLoop,
        attempt: Attempt,
    ) -> None:
        # With a handler in place DBOS adds none of its own, and its lines go through our formatter.
        logging.getLogger("dbos").handlers = [logging.NullHandler()]
        self._kinds = kinds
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
                "notification_listener_polling_interval_sec": 0.2,
            }
        )

        # DBOS keeps to its own loop: on ours it would replace the default thread pool.
        @DBOS.step(name="attempt")
        async def step(kind: str, argument: str) -> float | None:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(attempt(kind, argument), loop))

        @DBOS.workflow(name="job", max_recovery_attempts=_MAX_RESUMES)
        async def workflow(kind: str, argument: str) -> None:
            waits = iter(kinds[kind].retry_waits)
            while (least := await step(kind, argument)) is not None:
                if (wait := next(waits, None)) is None:
                    return
                await DBOS.sleep_async(max(wait, least))

        self._workflow = workflow
        try:
            DBOS.listen_queues(list(kinds))
            DBOS.launch()
            for kind in kinds.values():
                DBOS.register_queue(
                    kind.name,
                    worker_concurrency=kind.at_once,
                    partition_concurrency=1,
                    polling_interval_sec=_POLL_SECONDS,
                )
        except BaseException:
            self.close()
            raise

    def enqueue(self, kind: str, argument: str, partition: str, delay: float) -> None:
        options = SetEnqueueOptions(
            deduplication_id=_prefix(kind, argument),
            duplication_policy="return-existing",
            queue_partition_key=partition or _prefix(kind, argument),
            delay_seconds=delay or None,
        )
        with options, SetWorkflowID(_prefix(kind, argument) + secrets.token_hex(8)):
            DBOS.enqueue_workflow(kind, self._workflow, kind, argument)

    def debounce(self, kind: str, argument: str, partition: str, quiet: float, at_most: float) -> None:
        debouncer = Debouncer.create_async(self._workflow, debounce_timeout_sec=at_most, queue=kind)
        with (
            SetEnqueueOptions(queue_partition_key=partition or _prefix(kind, argument)),
            SetWorkflowID(_prefix(kind, argument) + secrets.token_hex(8)),
        ):
            debouncer.debounce(argument, quiet, kind, argument)

    def cancel(self, kind: str, argument: str) -> None:
        for job in _list(status=["DELAYED", "ENQUEUED"], workflow_id_prefix=_prefix(kind, argument)):
            DBOS.cancel_workflow(job.workflow_id)

    def tend(self, alive: Callable[[], Collection[str]]) -> None:
        """Takes jobs back from dead workers, which DBOS does not notice, and starts the jobs that wait."""
        jobs = _list(status=["ENQUEUED", "PENDING"], queue_name=list(self._kinds))
        # The living are listed only now, since a worker announces itself before it takes a job.
        holders = {job.executor_id for job in jobs if job.status == "PENDING"}
        if holders and (dead := holders.difference(alive())):
            DBOS.recover_workflows(sorted(dead))
        for queue in {job.queue_name for job in jobs if job.status == "ENQUEUED"}:
            DBOS.wake_queue(queue)

    def sweep(self) -> None:
        """Deletes the records of ended jobs, which DBOS would keep for ever."""
        while ended := _list(status=_ENDED, limit=500):
            DBOS.delete_workflows([job.workflow_id for job in ended])

    def close(self) -> None:
        # DBOS waits for a lost database for ever, in threads that the process joins before it exits.
        # It has this switch, but offers it only to its clients.
        if database := self._dbos._sys_db_field:
            database._retry_connection_errors = False
        DBOS.destroy(destroy_registry=True)


def _prefix(kind: str, argument: str) -> str:
    return f"{kind}|{argument}|"


def _list(**filters: Any) -> list[Any]:
    return DBOS.list_workflows(load_input=False, load_output=False, **filters)
