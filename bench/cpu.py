"""Times the onnxruntime back end against ONNX Runtime's own Python API, with the same threads."""

import statistics
import time
from collections.abc import Sequence
from pathlib import Path

import onnxruntime

from bench import speed, zoo
from bench.hasten import Hasten
from bench.reference import References, open_session
from bench.report import BATCH, ERROR, MODEL, Column, Report, Row
from bench.workload import Workload

COLUMNS = [
    MODEL,
    BATCH,
    Column("ms", "hasten ms", 0, ".3f"),
    Column("own_ms", "ONNX Runtime ms", 0, ".3f"),
    Column("ratio", "ratio", 0, ".3f"),
    ERROR,
]


def _own_median_ms(workload: Workload, threads: int, runs: int) -> float:
    """ONNX Runtime with its defaults. The session ends here, so its threads do not spin while hasten is timed."""
    session, inputs = open_session(workload.model.path, threads, spinning=True), workload.inputs()
    warm_up, seconds = 2 + runs // 5, []
    for _ in range(warm_up + runs):
        start = time.perf_counter()
        session.run(None, inputs)
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds[warm_up:])


def _compare(hasten: Hasten, workload: Workload, references: References, threads: int, rounds: int) -> Row:
    """The two sides take turns, and each keeps its best median: other work on the machine only ever adds time."""
    ours, theirs = [], []
    for _ in range(rounds):
        row = speed.measure(hasten, workload, "fp32", references)
        if row["fault"]:
            return row
        ours.append(row["ms"])
        theirs.append(_own_median_ms(workload, threads, row["hasten"]["runs"]))
    best = {"ms": min(ours), "own_ms": min(theirs), "ratio": min(ours) / min(theirs)}
    return row | best | {"rounds_ms": ours, "own_rounds_ms": theirs}


def run(
    hasten: Hasten, models: Sequence[zoo.Model], batches: Sequence[str], *, threads: int, rounds: int, dump: Path | None
) -> Report:
    hasten = hasten.with_options("--device=cpu", "--backend=onnxruntime", f"--threads={threads}", "--seconds=1")
    workloads = [Workload(model, model.architecture.batch_size(batch)) for batch in batches for model in models]
    zoo.fill(models)
    with References(workloads) as references:
        references.wait()
        title = f"The ratio is hasten's time over that of ONNX Runtime {onnxruntime.__version__}. Threads: {threads}."
        report = Report(title, COLUMNS, dump)
        for workload in workloads:
            report.add(_compare(hasten, workload, references, threads, rounds))
    report.note_mean_ratio("fp32", report.rows)
    return report
