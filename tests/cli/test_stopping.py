"""Signals, timeouts, and processes that must not outlive their attempt."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import alive, finish, lines, litter, numbered, report, run, start, statuses, tree, until, wait_for, write

# A plain child, one in a session of its own, and one that ignores TERM and whose parent is gone.
DESCENDANTS = (
    "sleep 300 & echo $! >>pids; setsid sleep 300 & echo $! >>pids; (trap '' TERM; setsid sleep 300 & echo $! >>pids)"
)


def survivors():
    return [pid for pid in lines("pids") if alive(pid)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_starts_nothing_keeps_finished_work_and_is_raised_again(number):
    write("in", numbered(100))
    command = "cat; if [[ {name} > f0002 ]]; then echo $$ >>pids; sleep 300; fi"
    # The suite itself may run under nohup.
    process = start("in", command, "out", "-j2", prefix=["env", "--default-signal=HUP"])
    wait_for(lambda: len(lines("pids")) == 2)
    process.send_signal(number)
    assert finish(process, -number, timeout=60).counts == {"done": 3, "pending": 97}
    assert len(lines("pids")) == 2 and not survivors()
    assert tree("out") == numbered(3) and not litter()
    assert list(statuses().values()) == ["done"] * 3 + ["pending"] * 97


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_no_descendant_survives_the_run(number, send):
    write("in", numbered(2))
    process = start("in", f"{DESCENDANTS}; wait", "out", "-j2", start_new_session=True)
    wait_for(lambda: len(lines("pids")) == 6)
    send(process.pid, number)
    finish(process, -number, timeout=60)
    wait_for(lambda: not survivors(), 10)


def test_no_descendant_survives_its_attempt():
    write("in", numbered(2))
    earlier_are_gone = "for pid in $(cat pids || true); do test ! -e /proc/$pid; done"
    run("in", f"{earlier_are_gone}; {DESCENDANTS}; cat", "out", "-j1")
    assert len(lines("pids")) == 6 and not survivors() and tree("out") == numbered(2)


def test_a_background_writer_that_is_still_at_work_is_waited_for():
    write("in", {"a": os.urandom(2_000_000)})
    run("in", "cat > >(tac | tac | gzip -9 | gunzip | wc -c)", "out")
    assert tree("out") == {"a": b"2000000\n"}


def test_a_background_writer_that_never_rests_fails_the_file():
    write("in", {"a": ""})
    assert "background process" in run("in", "(while :; do :; done) & echo part", "out", code=1).err
    assert tree("out") == {}


def test_a_command_that_ignores_term_is_killed_on_timeout():
    write("in", numbered(4))
    stubborn = "if test {name} = f0001; then trap '' TERM; echo $$ >>pids; sleep 300; fi; cat"
    assert run("in", stubborn, "out", "--timeout", "1", code=1).counts == {"done": 3, "failed": 1}
    row = report()["f0001"]
    assert "timeout" in row["error"] and row["signal"] == signal.SIGKILL and not survivors()


def test_a_command_that_exits_with_0_on_term_has_still_timed_out():
    write("in", {"a": ""})
    run("in", "trap 'touch cleaned; exit 0' TERM; echo part; sleep 300 & wait", "out", "--timeout", "1s", code=1)
    assert Path("cleaned").exists() and tree("out") == {}


def test_a_gone_reader_of_stderr_then_sigint():
    write("in", numbered(10))
    command = "case {name} in *[0-2]) exit 1;; *[3-4]) cat;; *) echo part; echo >>held; sleep 300;; esac"
    reader, writer = os.pipe()
    os.close(reader)
    process = start("in", command, "out", "-j1", stderr=writer)
    os.close(writer)
    wait_for(lambda: lines("held"))
    process.send_signal(signal.SIGINT)
    finish(process, -signal.SIGINT)
    assert tree("out") == {"f0003": b"3\n", "f0004": b"4\n"} and not litter()


def test_nohup_is_honoured():
    write("in", {"a": "1"})
    process = start("in", f"touch started; {until('go')}; cat", "out", prefix=["nohup"])
    wait_for(Path("started").exists)
    process.send_signal(signal.SIGHUP)
    Path("go").touch()
    assert finish(process).counts == {"done": 1}


def test_sigint_while_waiting_for_a_list():
    write("in", {"a": "1"})
    process = start("in", "cat", "out", "--files-from", "-", stdin=subprocess.PIPE)
    wait_for(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 1)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == -signal.SIGINT and not Path("out").exists()
    finish(process, None)


def test_a_dead_keeper_breaks_the_run_off():
    write("in", {"a": "1"})
    assert "has died" in run("in", "echo $$ >>pids; kill -KILL $PPID; exec sleep 300", "out", code=3).err
    wait_for(lambda: not survivors(), 10)
    assert tree("out") == {}


def test_closed_standard_descriptors():
    write("in", {"a": "1"})
    run("in", "cat", "out", prefix=["bash", "-c", 'exec "$0" "$@" <&- >&- 2>&-'])
    assert tree("out") == {"a": b"1"} and statuses() == {"a": "done"}
