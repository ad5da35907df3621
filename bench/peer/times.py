"""The peer's times: measured now, or read from the recorded table."""

import contextlib
import csv
import json
import math
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.hasten import RunError, last_words
from bench.machine import CORES, ROOT

WORKER = (sys.executable, "-m", "bench.peer.worker")
# The paths that each process times. Dependent launch is a setting of the whole process.
PATHS: dict[str, list[tuple[str, ...]]] = {
    "fp16": [("eager", "compile"), ("compile+pdl",)],
    "fp32": [("eager", "compile")],
}


@dataclass(frozen=True)
class Task:
    architecture: str
    precision: str
    batch: int

    def __str__(self) -> str:
        return f"{self.architecture} {self.precision} batch {self.batch}"


@dataclass
class PeerTime:
    # Milliseconds by path.
    paths: dict[str, float] = field(default_factory=dict)
    # Why other paths have no time.
    faults: list[str] = field(default_factory=list)

    @property
    def is_fair(self) -> bool:
        """A ratio against the eager path alone would flatter hasten."""
        return any(path != "eager" for path in self.paths)

    @property
    def ms(self) -> float | None:
        return min(self.paths.values(), default=None)

    @property
    def path(self) -> str | None:
        return min(self.paths, key=self.paths.__getitem__, default=None)


def recorded() -> dict[Task, PeerTime]:
    with Path(__file__).with_name("recorded.csv").open() as table:
        return {
            Task(row["model"], row["precision"], int(row["batch"])): PeerTime({"recorded": float(row["ms"])})
            for row in csv.DictReader(table)
        }


class _Worker:
    def __init__(self, task: Task, paths: Sequence[str], threads: int, stack: contextlib.ExitStack) -> None:
        self.task, self._name = task, " and ".join(paths)
        self._log = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        self._process = subprocess.Popen(
            [*WORKER, task.architecture, task.precision, str(task.batch), *paths],
            cwd=ROOT,
            env=os.environ | {"TORCHINDUCTOR_COMPILE_THREADS": str(threads), "OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            start_new_session=True,
        )
        stack.enter_context(self._process)
        stack.callback(self._stop)

    def reply(self, deadline: float) -> bytes:
        assert self._process.stdout
        answered = select.select([self._process.stdout], [], [], max(0, deadline - time.monotonic()))[0]
        if answered and (line := self._process.stdout.readline()):
            return line
        self._stop()
        self._log.seek(0)
        raise RunError(f"{self._name} {'failed' if answered else 'ran out of time'}: {last_words(self._log.read())}")

    def start_timing(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # The next reply says why it has gone.
            self._process.stdin.write(b"\n")

    def _stop(self) -> None:
        """Ends the worker, and the compilers that it started."""
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def _run_wave(jobs: Sequence[tuple[Task, Sequence[str]]], timeout_s: float, results: dict[Task, PeerTime]) -> None:
    with contextlib.ExitStack() as stack:
        workers = [_Worker(task, paths, max(1, CORES // len(jobs)), stack) for task, paths in jobs]
        deadline, ready = time.monotonic() + timeout_s, []
        for worker in workers:
            try:
                worker.reply(deadline)
                ready.append(worker)
            except RunError as error:
                results[worker.task].faults.append(str(error))
        for worker in ready:
            try:
                worker.start_timing()
                reply = json.loads(worker.reply(time.monotonic() + timeout_s))
                results[worker.task].paths |= reply["ms"]
                results[worker.task].faults += reply["faults"]
            except RunError as error:
                results[worker.task].faults.append(str(error))


def live(tasks: Sequence[Task], timeout_s: float) -> dict[Task, PeerTime]:
    """Workers compile side by side, in waves that fit the machine. Then each is timed while the others wait."""
    results = {task: PeerTime() for task in tasks}
    jobs = [(task, paths) for task in tasks for paths in PATHS[task.precision]]
    # More workers than cores fill the gaps that the quick ones leave. Each takes gigabytes, which sets the limit.
    waves = math.ceil(len(jobs) / min(24, 1.5 * CORES))
    size = math.ceil(len(jobs) / waves)
    for start in range(0, len(jobs), size):
        wave, began = jobs[start : start + size], time.monotonic()
        print(f"peer: compiling {start + 1} to {start + len(wave)} of {len(jobs)}", file=sys.stderr, flush=True)
        _run_wave(wave, timeout_s, results)
        for task in dict.fromkeys(task for task, _ in wave):
            found = [f"{path} {ms:.3f} ms" for path, ms in results[task].paths.items()] + results[task].faults
            print(f"peer: {task}: {', '.join(found)}", file=sys.stderr)
        print(f"peer: that took {time.monotonic() - began:.0f} s", file=sys.stderr, flush=True)
    return results
