"""Times hasten beside the peer. A time counts only if the same run gave the right output."""

from collections.abc import Sequence
from pathlib import Path

from bench import zoo
from bench.hasten import Hasten, RunError
from bench.peer import times
from bench.reference import Distance, References
from bench.report import BATCH, ERROR, MODEL, PRECISION, Column, Report, Row
from bench.workload import Workload

PEERS = {
    "live": "PyTorch's best path, timed in this run",
    "recorded": "PyTorch 2.11's best path, RECORDED earlier on an H100 SXM and not timed in this run",
    "none": "none",
}
COLUMNS = [
    MODEL,
    PRECISION,
    BATCH,
    Column("build_s", "build s", 0, ".1f"),
    Column("ms", "hasten ms", 0, ".3f"),
    Column("peer_ms", "peer ms", 0, ".3f"),
    Column("peer_path", "peer path", 11),
    Column("ratio", "ratio", 0, ".2f"),
    ERROR,
    Column("worst_sample", "worst sample", 0, ".1e"),
]


def measure(hasten: Hasten, workload: Workload, precision: str, references: References) -> Row:
    model = workload.model
    row: Row = {"model": model.name, "precision": precision, "batch": workload.label}
    try:
        label = f"{model.name}.{precision}.{workload.label}"
        measured, output = hasten.with_options("--precision", precision).bench(label, model.path, workload.inputs())
    except RunError as error:
        return row | {"fault": str(error)}
    distance = Distance.between(output, references.output(workload))
    return row | {
        "build_s": measured["build_s"],
        "ms": measured["median_ms"],
        "error": distance.whole,
        "worst_sample": distance.worst_sample,
        "fault": distance.fault(precision),
        "hasten": measured,
    }


def _peer_task(workload: Workload, precision: str) -> times.Task:
    return times.Task(workload.model.architecture.name, precision, workload.batch)


def run(
    hasten: Hasten,
    models: Sequence[zoo.Model],
    precisions: Sequence[str],
    batches: Sequence[str],
    *,
    on_gpu: bool,
    peer: str,
    dump: Path | None,
) -> Report:
    runs = [
        (precision, batch, Workload(model, model.architecture.batch_size(batch)))
        for precision in precisions
        for batch in batches
        for model in models
    ]
    zoo.fill(models)
    with References([workload for _, _, workload in runs]) as references:
        tasks = list(dict.fromkeys(_peer_task(workload, precision) for precision, _, workload in runs))
        peer_times = times.recorded() if peer == "recorded" else {}
        if peer == "live":
            peer_times = times.live(tasks, hasten.timeout_s)
        if not on_gpu:
            references.wait()
        report = Report(f"The ratio is the peer's time over hasten's. Peer: {PEERS[peer]}.", COLUMNS, dump)
        groups: dict[str, list[Row]] = {}
        for precision, batch, workload in runs:
            row = measure(hasten, workload, precision, references)
            if peer_time := peer_times.get(_peer_task(workload, precision)):
                row |= {"peer_ms": peer_time.ms, "peer_path": peer_time.path, "peer_paths": peer_time.paths}
                row["fault"] = row["fault"] or ("" if peer_time.is_fair else "the peer did not compile")
                if not row["fault"]:
                    row["ratio"] = row["peer_ms"] / row["ms"]
            report.add(row)
            twins = ", opset 14" if workload.model.is_twin else ""
            groups.setdefault(f"{precision}, batch {batch}{twins}", []).append(row)
    for label, rows in groups.items():
        report.note_mean_ratio(label, rows)
    for task, peer_time in peer_times.items():
        for fault in peer_time.faults:
            report.note(f"The peer lacks a path for {task}: {fault}")
    return report
