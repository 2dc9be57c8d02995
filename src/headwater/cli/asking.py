"""Passwords and secrets never stand on the command line, where `ps` and the shell's history show them."""

import sys

import typer

from headwater.errors import Invalid

_MAX_BYTES = 128 * 1024


def ask_hidden(what: str, *, confirm: bool = False) -> str:
    """From a prompt, or from standard input when that is a pipe or a file."""
    if sys.stdin.isatty():
        return str(typer.prompt(what, hide_input=True, confirmation_prompt=confirm, err=True))
    try:
        return sys.stdin.buffer.read(_MAX_BYTES).decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise Invalid("Standard input is not UTF-8 text.") from None
