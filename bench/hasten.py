"""Calls the command line under test."""

import json
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from bench.workload import Array, Tensors


class RunError(Exception):
    """A process failed or ran out of time. Its message is one line. `stdout` is what it printed before that."""

    def __init__(self, message: str, status: int | None = None, stdout: str = "") -> None:
        super().__init__(message)
        self.status, self.stdout = status, stdout


def last_words(log: str) -> str:
    return " ".join(line.strip() for line in log.strip().splitlines()[-2:])[-400:]


@dataclass(frozen=True)
class Hasten:
    program: Path
    options: tuple[str, ...] = ()
    timeout_s: float = 600
    # The folder that keeps each run's standard error.
    logs: Path | None = None

    def with_options(self, *options: str) -> Self:
        return replace(self, options=(*self.options, *options))

    def call(self, label: str, *arguments: str | Path) -> str:
        """Gives the standard output. `label` names the log."""
        command = [self.program, *arguments, *self.options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, errors="replace") as process:
            try:
                stdout, stderr = process.communicate(timeout=self.timeout_s)
                status = process.returncode
                ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            except subprocess.TimeoutExpired:
                process.kill()
                stdout, stderr = process.communicate()
                ending = f"stopped after {self.timeout_s:g} s"
        if self.logs:
            self.logs.mkdir(parents=True, exist_ok=True)
            (self.logs / f"{label}.log").write_text(stderr)
        if process.returncode != 0:
            raise RunError(f"{ending}: {last_words(stderr)}", process.returncode, stdout)
        return stdout

    def run(self, label: str, model: Path, inputs: Tensors) -> Array:
        return self._on_inputs(label, ["run", model], inputs)[1][0]

    def bench(self, label: str, model: Path, inputs: Tensors) -> tuple[dict[str, Any], list[Array]]:
        """Gives the measurements, and the outputs of the runs that they were taken from."""
        stdout, outputs = self._on_inputs(label, ["bench", model, "--json"], inputs)
        return json.loads(stdout), outputs

    def _on_inputs(self, label: str, arguments: Sequence[str | Path], inputs: Tensors) -> tuple[str, list[Array]]:
        with tempfile.TemporaryDirectory() as name:
            folder, flags = Path(name), []
            for index, (input_name, array) in enumerate(inputs.items()):
                np.save(file := folder / f"input_{index}.npy", array)
                flags += ["--input", f"{input_name}={file}"]
            stdout = self.call(label, *arguments, *flags, "--output", folder)
            count = len(list(folder.glob("output_*.npy")))
            return stdout, [np.load(folder / f"output_{index}.npy") for index in range(count)]
