"""Times a decoder over growing lengths, on first sight and again, with each step's present as the next one's past."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench import zoo
from bench.hasten import Hasten, RunError, last_words
from bench.machine import CORES, ROOT
from bench.reference import Distance, open_session
from bench.report import ERROR, PRECISION, Column, Report, Row
from bench.workload import Array, Tensors, Workload

MODEL = zoo.Model("decoder_135m", zoo.ARCHITECTURES["decoder_135m"])
PASSES = ("first", "again")
COLUMNS = [
    PRECISION,
    Column("pass", "pass", 5),
    Column("total_ms", "total ms", 9, ".1f"),
    Column("median_ms", "median step", 0, ".3f"),
    Column("max_ms", "slowest step", 0, ".1f"),
    Column("peer_total_ms", "peer total ms", 0, ".1f"),
    Column("peer_median_ms", "peer median", 0, ".3f"),
    Column("peer_max_ms", "peer slowest", 0, ".1f"),
    Column("ratio", "ratio", 0, ".2f"),
    ERROR,
]


def _reference(first: Tensors, steps: int) -> list[Array]:
    """The last step's outputs, which depend on every step before it."""
    session = open_session(MODEL.path, CORES, spinning=True)
    token, mask, position, *past = first.values()
    for step in range(steps):
        leading = [token + step, np.ones((1, mask.shape[1] + step), np.int64), position + step]
        logits, *past = session.run(None, dict(zip(first, leading + past, strict=True)))
    return [logits, *past]


def _ours(stepper: Hasten, precision: str, first: Tensors, steps: int, expected: Sequence[Array]) -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for index, array in enumerate(first.values()):
            np.save(folder / f"input_{index}.npy", array)
        stepper = stepper.with_options(f"precision={precision}")
        times = json.loads(stepper.call(f"{MODEL.name}.{precision}.steps", MODEL.path, folder, str(steps)))
        rows = []
        for each in PASSES:
            outputs = [np.load(folder / f"{each}_{index}.npy") for index in range(len(expected))]
            distance = Distance.worst(outputs, expected)
            rows.append(times[each] | {"error": distance.whole, "fault": distance.fault(precision)})
    return rows


def _peer(precision: str, steps: int, timeout_s: float) -> Any:
    command = [sys.executable, "-m", "bench.peer.steps", MODEL.name, precision, str(steps)]
    try:
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=timeout_s)
    except subprocess.TimeoutExpired:
        raise RunError(f"the peer was stopped after {timeout_s:g} s") from None
    if done.returncode != 0:
        raise RunError(f"the peer failed: {last_words(done.stderr)}")
    return json.loads(done.stdout.splitlines()[-1])


def run(stepper: Hasten, precisions: Sequence[str], steps: int, *, with_peer: bool, dump: Path | None) -> Report:
    """`stepper` calls the program decode_steps."""
    zoo.fill([MODEL])
    first = Workload(MODEL, 1, tokens=1).inputs()
    expected = _reference(first, steps)
    peer = "eager PyTorch, with its Python time, as a CUDA graph cannot follow the lengths" if with_peer else "none"
    title = f"{MODEL.name} at batch 1, with a past of 1 to {steps} tokens. The ratio is the peer's total over hasten's."
    report = Report(f"{title} Peer: {peer}.", COLUMNS, dump)
    for precision in precisions:
        rows: list[Row] = [{"precision": precision, "pass": each, "fault": ""} for each in PASSES]
        try:
            for row, ours in zip(rows, _ours(stepper, precision, first, steps, expected), strict=True):
                row |= ours
            theirs = _peer(precision, steps, stepper.timeout_s) if with_peer else {}
            for row in rows if theirs else []:
                row |= {f"peer_{key}": ms for key, ms in theirs[row["pass"]].items()}
                if not row["fault"]:
                    row["ratio"] = row["peer_total_ms"] / row["total_ms"]
        except RunError as error:
            rows = [row | {"fault": row["fault"] or str(error)} for row in rows]
        for row in rows:
            report.add(row)
    return report
