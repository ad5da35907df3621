"""Measures the peer. A worker for each core compiles job after job, and then each is timed while the others wait."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from bench.hasten import RunError, last_words
from bench.machine import CORES, ROOT
from bench.peer.times import PeerTime, Task

WORKER = (sys.executable, "-m", "bench.peer.worker")
PATHS = ("eager", "compile", "compile+pdl")
# A worker stops compiling at the deadline by itself. It is killed, and loses its other jobs, only this much later.
GRACE_S = 10.0
TIMING_S = 120


@dataclass(frozen=True)
class _Job:
    architecture: str
    precision: str
    batch: int
    # Paths that share cuDNN's choices of algorithm, which a process keeps.
    paths: tuple[str, ...]


class _Worker:
    def __init__(self, threads: int, stack: contextlib.ExitStack) -> None:
        self.jobs: list[_Job] = []
        self._log = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        self._process = subprocess.Popen(
            WORKER,
            cwd=ROOT,
            env=os.environ | {"TORCHINDUCTOR_COMPILE_THREADS": str(threads), "OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            start_new_session=True,
        )
        stack.enter_context(self._process)
        stack.callback(self.stop)

    def ask(self, request: object, deadline: float) -> Any:
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):  # The log says why it has gone.
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
        answered = select.select([self._process.stdout], [], [], max(0, deadline - time.monotonic()))[0]
        if answered and (line := self._process.stdout.readline()):
            return json.loads(line)
        self.stop()
        self._log.seek(0)
        raise RunError(f"its process {'failed' if answered else 'ran out of time'}: {last_words(self._log.read())}")

    def stop(self) -> None:
        """Ends the worker, and the compilers that it started."""
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


class _Run:
    def __init__(self, tasks: Sequence[Task], paths: Sequence[str], deadline_s: float) -> None:
        self.results = {task: PeerTime() for task in tasks}
        self._places = list(dict.fromkeys(task.place for task in tasks))
        self._began, self._lock = time.monotonic(), threading.Lock()
        self._deadline = self._began + deadline_s
        self.pending: list[_Job] = []
        for name, precision, batch in dict.fromkeys((task.architecture, task.precision, task.batch) for task in tasks):
            for group in [("compile", "eager"), ("compile+pdl",)] if precision == "fp16" else [("compile", "eager")]:
                if chosen := tuple(path for path in group if path in paths):
                    self.pending.append(_Job(name, precision, batch, chosen))

    def say(self, text: str) -> None:
        sys.stderr.write(f"peer: {time.monotonic() - self._began:3.0f} s: {text}\n")

    def blame(self, job: _Job, fault: str) -> None:
        self.say(f"{job.architecture} {job.precision} batch {job.batch}: {fault}")
        for place in self._places:
            self.results[Task(job.architecture, job.precision, job.batch, place)].faults.append(fault)

    def _lose(self, worker: _Worker, error: RunError) -> None:
        while worker.jobs:
            job = worker.jobs.pop()
            self.blame(job, f"{' and '.join(job.paths)}: {error}")

    def _take(self, worker: _Worker) -> _Job | None:
        """Every task gets one compiled path before any gets a second. A worker keeps to models that it has built."""

        def rank(job: _Job) -> tuple[bool, bool, int]:
            waiting = sum(other.architecture == job.architecture for other in self.pending)
            return "compile" in job.paths, any(done.architecture == job.architecture for done in worker.jobs), waiting

        with self._lock:
            if not self.pending or time.monotonic() >= self._deadline:
                return None
            self.pending.remove(job := max(self.pending, key=rank))
            return job

    def compile_on(self, worker: _Worker) -> None:
        try:
            while job := self._take(worker):
                worker.jobs.append(job)
                for path in job.paths:
                    request = [job.architecture, job.precision, job.batch, path, self._places, self._deadline]
                    for fault in worker.ask(request, self._deadline + GRACE_S):
                        self.blame(job, fault)
                self.say(f"{job.architecture} {job.precision} batch {job.batch}: finished {' and '.join(job.paths)}")
        except RunError as error:
            self._lose(worker, error)

    def time_on(self, worker: _Worker) -> None:
        try:
            for *task, path, ms in worker.ask(None, time.monotonic() + TIMING_S) if worker.jobs else []:
                self.results[Task(*task)].paths[path] = ms
        except RunError as error:
            self._lose(worker, error)


def measure(tasks: Sequence[Task], paths: Sequence[str], deadline_s: float) -> dict[Task, PeerTime]:
    """What has not compiled after `deadline_s` has no time. The tasks must hold each shape in the same places."""
    run = _Run(tasks, paths, deadline_s)
    # Each worker takes gigabytes of the GPU's memory, which sets the limit.
    count = max(1, min(len(run.pending), CORES, 24))
    with ThreadPoolExecutor(count) as threads, contextlib.ExitStack() as stack:
        workers = [_Worker(max(1, min(CORES // count, 8)), stack) for _ in range(count)]
        list(threads.map(run.compile_on, workers))
        for job in run.pending:
            run.blame(job, f"{' and '.join(job.paths)} never started")
        for worker in workers:
            run.time_on(worker)
        # Ending a process takes a while, so they end side by side.
        list(threads.map(_Worker.stop, workers))
    for task, result in run.results.items():
        run.say(f"{task}: {', '.join(f'{path} {ms:.3f} ms' for path, ms in result.paths.items()) or 'no time'}")
    return run.results
