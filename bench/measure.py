"""Run commands and measure them. Imports no numpy: a child's peak memory starts at its parent's."""

import os
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path

PYTHON = shlex.quote(sys.executable)
SIMULATE = f"{PYTHON} -m methstream.simulate"
_WATCH_SECONDS = 0.05


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    scratch_mb: float = 0


@dataclass
class Bench:
    folder: Path
    data: Path
    repeats: int
    with_peers: bool
    against: Path | None = None  # the folder of another build's filters

    def builds(self) -> dict[str, str]:
        """For the words that mark each build in a table, what goes before the name of a filter to run it."""
        other = {", other build": f"env -u PYTHONPATH {shlex.quote(str(self.against))}/"} if self.against else {}
        return {"": "", **other}

    def index_fasta(self, fasta: str) -> None:
        """Without its index, a filter copies the FASTA to its temporary space."""
        self.make(f"{fasta}.fai", f"{PYTHON} -c 'import pysam, sys; pysam.faidx(sys.argv[1])' {fasta}")

    def start(self, command: str, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) -> subprocess.Popen:
        path = os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"]))
        environment = os.environ | {"PATH": path, "PYTHONPATH": str(Path(__file__).resolve().parent.parent)}
        shell = ["bash", "-eo", "pipefail", "-c", command]
        return subprocess.Popen(shell, cwd=self.folder, env=environment, stdin=stdin, stdout=stdout)

    def output(self, command: str) -> str:
        with self.start(command, stdout=subprocess.PIPE) as process:
            text = process.stdout.read().decode()
        if process.returncode:
            sys.exit(f"failed: {command}")
        return text

    def make(self, name: str, command: str) -> None:
        """Make an input, unless an earlier run kept it."""
        if not (self.folder / name).exists():
            self.output(command)

    def finds(self, what: str, program: str, probe: str = "true", *, is_peer: bool = True) -> bool:
        if is_peer and not self.with_peers:
            return False
        found = bool(shutil.which(program)) and self.start(f"{probe} 2>&1").wait() == 0
        if not found:
            print(f"\nSkipped {what}: {program} is not installed, or lacks what it needs.")
        return found

    def once(self, command: str) -> Cost:
        """Commands write files named out*, which are removed first, off the clock.

        Temporary space is seen only if the command starts with exec.
        """
        self.output("rm -rf out*; sync")
        began = time.perf_counter()
        return _watched([self.start(command)], began)[0]

    def medians(self, commands: dict[str, str]) -> dict[str, Cost]:
        """The commands take turns, so that a slow spell of the machine falls on all of them.

        Their order is shuffled, since what a large output costs the system depends on the run before.
        """
        orders = (random.sample([*commands], len(commands)) for _ in range(self.repeats))
        rounds = [{name: self.once(commands[name]) for name in order} for order in orders]
        return {
            name: Cost(*(statistics.median(getattr(costs[name], f.name) for costs in rounds) for f in fields(Cost)))
            for name in commands
        }

    def pipe(self, stages: dict[str, str]) -> dict[str, Cost]:
        """Run the stages as one pipe, once, and measure each."""
        began, processes = time.perf_counter(), []
        for command in stages.values():
            upstream = processes[-1].stdout if processes else subprocess.DEVNULL
            processes.append(self.start(f"ulimit -n 64; exec {command}", upstream, subprocess.PIPE))
            if len(processes) > 1:
                upstream.close()
        return dict(zip(stages, _watched(processes, began), strict=True))


def _watched(processes: list[subprocess.Popen], began: float) -> list[Cost]:
    scratch = [0.0] * len(processes)
    with ThreadPoolExecutor(len(processes)) as pool:
        costs = [pool.submit(_finished, process, began) for process in processes]
        while wait(costs, _WATCH_SECONDS).not_done:
            scratch = [max(most, _scratch_mb(each.pid)) for most, each in zip(scratch, processes, strict=True)]
    return [replace(cost.result(), scratch_mb=most) for cost, most in zip(costs, scratch, strict=True)]


def _finished(process: subprocess.Popen, began: float) -> Cost:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"failed with status {process.returncode}: {process.args[-1]}")
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def _scratch_mb(pid: int) -> float:
    """The size of the nameless files that a process holds open."""
    with suppress(OSError):  # it has closed one, or ended
        files = [path.stat() for path in Path(f"/proc/{pid}/fd").iterdir()]
        return sum(file.st_blocks * 512 for file in files if file.st_nlink == 0) / 1e6
    return 0


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
