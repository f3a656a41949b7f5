"""Inputs are brought into the page cache shortly before their turn."""

import os
import signal
from pathlib import Path

import pytest

from support import finish, numbered, report, shell, start, tree, until, wait_for, write

FILES = numbered(400)


def cached():
    rows = [row.split() for row in shell("cd in; fincore --raw --noheadings -o PAGES,FILE *").decode().splitlines()]
    return {name for pages, name in rows if pages != "0"}


def evict():
    for name in FILES:
        with Path("in", name).open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def start_held():
    write(".", {"list": "\n".join(FILES)})
    return start("in", f"test {{name}} != f0000 || {until('go')}; cat", "out", "-j1", "--files-from", "list")


def test_only_the_next_inputs_are_read_while_a_command_runs():
    write("in", FILES)
    evict()
    if cached():
        pytest.skip("this file system lives in the page cache")
    process = start_held()
    wait_for(lambda: "f0100" in cached())
    process.send_signal(signal.SIGTERM)
    finish(process, -signal.SIGTERM, timeout=60)
    assert max(cached()) <= "f0128"


def test_an_input_that_is_gone_before_it_is_read_ahead_fails_alone():
    write("in", FILES)
    process = start_held()
    wait_for(lambda: Path("out/.mapstream").exists() and len(report()) == len(FILES))
    Path("in/f0300").unlink()
    Path("go").touch()
    assert finish(process, 1).counts == {"done": 399, "failed": 1}
    assert tree("out") == tree("in") and "No such file" in report()["f0300"]["error"]
