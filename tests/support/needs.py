"""Data and programs that a fresh clone may lack. Without them a test skips, except in CI."""

import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("HEADWATER_TEST_DATA") or Path(__file__).parents[3] / "shared")


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(path):
    if not (SHARED / path).exists():
        missing(f"needs the public data set {path}; set HEADWATER_TEST_DATA to its folder")
    return SHARED / path


def program(name):
    return shutil.which(name) or missing(f"needs {name} on the PATH")
