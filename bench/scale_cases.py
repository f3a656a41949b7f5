"""Millions of files, on one machine."""

import hashlib
import statistics
from collections.abc import Iterator
from pathlib import Path

from gauge import Cost, Gauge, Reading, measure
from harness import MIB

MILLION = 1_000_000
# The quicker the command, the more of our own costs show.
LINE = "mapstream -j2 --warm in md5sum out"
FIND = "find in out -printf '%s %T@\\n' >/dev/null"
STATUS = "mapstream --status out"
# For what takes seconds or less, where one turn says little.
SHORT_TURNS = 9


class Tree:
    """Small files in `in`, so many to a folder."""

    def __init__(self, top: Path, count: int, per_folder: int) -> None:
        self.folder = top / str(count)
        self.names = [f"d{number // per_folder:04}/f{number:07}" for number in range(count)]
        for name in self.names[::per_folder]:
            (self.folder / "in" / name).parent.mkdir(parents=True)
        for name in self.names:
            (self.folder / "in" / name).write_text(name)

    def measure(self, line: str) -> Cost:
        return measure(line, self.folder)

    def run(self) -> Cost:
        cost = self.measure(LINE)
        for name in self.names:
            if (self.folder / "out" / name).read_text() != f"{hashlib.md5(name.encode()).hexdigest()}  -\n":
                raise SystemExit(f"wrong output: {self.folder}/out/{name}")
        return cost

    def usual_rate(self) -> float:
        rates = []
        for turn in range(SHORT_TURNS):
            rates.append(len(self.names) / self.run().seconds)
            # Removing the outputs would slow the next turn: ext4 steps over inodes that were just freed.
            (self.folder / "out").rename(self.folder / f"out{turn}")
        return statistics.median(rates)

    def first_start(self) -> float:
        probe = "mapstream -q -j1 in 'date +%s.%N >began; false' probe --max-failures 1"
        asked = self.measure(f"date +%s.%N; {probe} 2>/dev/null; cat began").said.split()
        return float(asked[1]) - float(asked[0])


def one_layout(what: str, few: Tree, many: Tree, first: Cost) -> Iterator[Reading]:
    start = many.first_start()
    yield Reading(f"{what}: the first command starts", f"after {start:.2f} s", "0.5", start <= 0.5)
    yield Reading("its memory", f"{first.mib:.0f} MiB", "150", first.mib <= 150)
    rate, rate_of_few = MILLION / first.seconds, few.usual_rate()
    result = f"{rate:,.0f} files a second; {rate / rate_of_few:.2f} of that at {len(few.names):,}"
    yield Reading("its rate", result, "0.85", rate >= 0.85 * rate_of_few)
    turns = [(many.measure(LINE), many.measure(FIND)) for _ in range(3)]
    ratio = statistics.median(find.seconds / ours.seconds for ours, find in turns)
    seconds, mib = statistics.median(ours.seconds for ours, _ in turns), max(ours.mib for ours, _ in turns)
    result = f"{seconds:.1f} s and {mib:.0f} MiB; {ratio:.2f} times the speed of `find`"
    yield Reading("a rerun with nothing to do", result, "1", ratio >= 1)


def growth(what: str, turns: list[tuple[Cost, Cost]]) -> Reading:
    seconds = statistics.median(whole.seconds / tenth.seconds for tenth, whole in turns)
    memory = statistics.median(whole.mib / tenth.mib for tenth, whole in turns)
    result = f"{seconds:.1f} times the time, {memory:.1f} times the memory"
    return Reading(f"{what}, a million against 100,000", result, "10", max(seconds, memory) <= 10)


def tree(top: Path) -> Iterator[Reading]:
    few, tenth, many = (Tree(top, count, 1000) for count in (10_000, MILLION // 10, MILLION))
    first = many.run()
    yield from one_layout("a million files in 1,000 folders", few, many, first)
    yield growth("a run", [(tenth.run(), first)])
    yield growth("`--status`", [(tenth.measure(STATUS), many.measure(STATUS)) for _ in range(SHORT_TURNS)])


def flat(top: Path) -> Iterator[Reading]:
    few, many = (Tree(top, count, MILLION) for count in (10_000, MILLION))
    yield from one_layout("a million files in one folder", few, many, many.run())


def huge(top: Path) -> Iterator[Reading]:
    files = Tree(top, 5000, 100)
    with (files.folder / "in/d0025/huge").open("wb") as file:
        file.truncate(1024 * MIB)
    files.measure("mapstream -j2 in 'echo {name} >>order' out")
    place = (files.folder / "order").read_text().split().index("d0025/huge") + 1
    yield Reading("one file of 1 GiB among 5,000 small ones", f"starts as number {place}", "not last", place < 2500)


def wide(top: Path) -> Iterator[Reading]:
    files = Tree(top, 12_800, 1000)
    share = len(files.names) * 0.05 / 64 / files.measure("mapstream -j64 in 'sleep 0.05' out").seconds
    yield Reading("`-j64`, `sleep 0.05`, 12,800 files", f"{share:.0%} of the ideal rate", "90%", share >= 0.9)


def planning(top: Path) -> Iterator[Reading]:
    cost = measure("planning 10000000 1000 1000", top)
    seconds, heaviest, local = map(float, cost.said.split())
    what = "planning 10 million files of skewed sizes on 1,000 simulated hosts"
    yield Reading(what, f"{seconds:.0f} s, {cost.mib:,.0f} MiB", "60 s, 2 GiB", seconds < 60 and cost.mib < 2048)
    yield Reading("its heaviest pack", f"{heaviest:.3f} of the mean", "1.1", heaviest <= 1.1)
    yield Reading("its bytes that are local", f"{local:.1%}", "95%", local >= 0.95)


GAUGES: dict[str, Gauge] = {gauge.__name__: gauge for gauge in (huge, wide, planning, tree, flat)}
