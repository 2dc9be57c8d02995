import json
import logging
import subprocess
import sys
from pathlib import Path

import pytest

from headwater.access.credentials import new_credential
from headwater.errors import Invalid, Unavailable
from headwater.operations.logs import JsonFormatter, configure_logging
from headwater.settings import Settings

SETTINGS = Settings(home=Path(), key="the-hunter2-key-0123", database_url="postgresql://me:hunter2@db/x")


def line(message, error=None, **extra):
    record = logging.makeLogRecord(
        {"msg": message, "exc_info": error and (type(error), error, None), **extra}
    )
    text = JsonFormatter(SETTINGS).format(record)
    assert "\n" not in text
    return json.loads(text)


@pytest.mark.parametrize(
    "text",
    [
        "GET https://blog.example/private/hunter2/feed.xml failed",
        "url='HTTP://me:hunter2@blog.example'",
        "https://blog.example?hunter2",
        "GET /news.atom?key=hunter2 HTTP/1.1",
        "Authorization: Bearer hw_hunter2abc",
        "Authorization: Basic hunter2abc==",
        "host=db password=hunter2",
        f"{SETTINGS.key}\n{SETTINGS.database_url}",
    ],
)
def test_secrets_and_addresses_are_hidden(text):
    assert "hunter2" not in json.dumps(line(text, detail=[text]))


def test_our_own_credentials_are_hidden_wherever_they_stand():
    assert line(f"POST /-/sign-in/{new_credential('hwl')}")["message"] == "POST /-/sign-in/[redacted]"


def test_the_rest_is_kept():
    logged = line("Polled https://blog.example:81/feed in time", run="abc", count=3)
    assert logged["message"] == "Polled https://blog.example:81/… in time"
    assert (logged["run"], logged["count"]) == ("abc", 3)


def test_a_traceback_has_types_and_frames_but_no_foreign_message():
    try:
        try:
            raise ExceptionGroup("hunter2", [KeyError("hunter2")])
        except ExceptionGroup as error:
            raise Unavailable("No answer from https://blog.example/hunter2") from error
    except Unavailable as error:
        logged = line("Crashed", error)
    assert [error["type"] for error in logged["errors"]] == ["Unavailable", "ExceptionGroup", "KeyError"]
    assert "test_logs.py" in logged["errors"][0]["frames"][0]
    assert "hunter2" not in json.dumps(logged)


def test_a_process_that_dies_of_an_error_logs_it_the_same_way():
    program = """
import pathlib, threading
from headwater.operations.logs import configure_logging
from headwater.settings import Settings
configure_logging(Settings(home=pathlib.Path()))
thread = threading.Thread(target=int, args=["hunter2"])
thread.start(), thread.join()
float("hunter2")
"""
    log = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert [json.loads(text)["errors"][0]["type"] for text in log.splitlines()] == ["ValueError"] * 2
    assert "hunter2" not in log


def test_an_unknown_level_is_refused():
    with pytest.raises(Invalid, match="HEADWATER_LOG_LEVEL"):
        configure_logging(Settings(home=Path(), log_level="loud"))
