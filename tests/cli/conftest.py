import asyncio
import shlex

import pytest
from typer.testing import CliRunner

from headwater.cli.main import app as commands


@pytest.fixture
def headwater(environment):
    """Runs a command line in this process, and gives its standard output."""

    async def run(line, stdin=None):
        arguments = {"input": stdin, "env": environment, "catch_exceptions": False}
        result = await asyncio.to_thread(CliRunner().invoke, commands, shlex.split(line), **arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run
