"""Checks the zoo's outputs at many shapes, with no timing, so several processes can share the device."""

import json
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import onnx

from bench import zoo
from bench.hasten import Hasten, RunError
from bench.reference import TOLERANCES, References
from bench.report import BATCH, ERROR, MODEL, PRECISION, Column, Report, Row
from bench.workload import Workload

# The batch size at which a text model's other lengths are checked: two padded sequences, and a full one between.
TEXT_BATCH = 3


def _workloads(model: zoo.Model, batches: Sequence[str], tokens: Sequence[int]) -> list[Workload]:
    workloads = [Workload(model, model.architecture.batch_size(batch), padded=True) for batch in batches]
    if model.architecture.signal is None:
        workloads += [Workload(model, TEXT_BATCH, length, padded=True) for length in tokens]
    return workloads


def _write_case(case: Path, workloads: Sequence[Workload], references: References) -> None:
    """Writes a folder in the ONNX backend-test layout, with a data set for each workload."""
    (case / "model.onnx").symlink_to(workloads[0].model.path)
    for number, workload in enumerate(workloads):
        folder = case / f"test_data_set_{number}"
        folder.mkdir()
        for index, (name, array) in enumerate(workload.inputs().items()):
            onnx.save_tensor(onnx.numpy_helper.from_array(array, name), folder / f"input_{index}.pb")
        for index, array in enumerate(references.outputs(workload)):
            onnx.save_tensor(onnx.numpy_helper.from_array(array), folder / f"output_{index}.pb")


def _run_case(hasten: Hasten, label: str, case: Path, precision: str) -> dict[str, Any]:
    tolerance = str(TOLERANCES[precision])
    try:
        stdout = hasten.call(label, "check", case, "--json", "--precision", precision, "--relative-l2", tolerance)
    except RunError as error:
        # A wrong output is reported in full. Any other ending leaves only the error.
        if error.status != 1 or not error.stdout:
            return {"data_sets": [], "reason": str(error)}
        stdout = error.stdout
    return dict(json.loads(stdout)[0])


def _check(hasten: Hasten, workloads: Sequence[Workload], precision: str, references: References) -> list[Row]:
    """Runs all of a model's workloads in one process and on one context, so that its weights load once."""
    name = workloads[0].model.name
    with tempfile.TemporaryDirectory() as folder:
        _write_case(Path(folder), workloads, references)
        result = _run_case(hasten, f"{name}.{precision}.check", Path(folder), precision)
    verdicts: list[Row] = [
        {"error": data_set["relative_l2"], "fault": data_set["reason"], "backend": result["backend"]}
        for data_set in result["data_sets"]
    ]
    verdicts += [{"fault": f"no result: {' '.join(result['reason'].split())}"}] * (len(workloads) - len(verdicts))
    return [
        {"model": name, "precision": precision, "batch": workload.label} | verdict
        for workload, verdict in zip(workloads, verdicts, strict=True)
    ]


def run(
    hasten: Hasten,
    models: Sequence[zoo.Model],
    precisions: Sequence[str],
    batches: Sequence[str],
    tokens: Sequence[int],
    *,
    jobs: int,
    dump: Path | None,
) -> Report:
    zoo.fill(models)
    cases = [_workloads(model, batches, tokens) for model in models]
    title = "Relative L2 error against ONNX Runtime in fp32 on the CPU."
    report = Report(title, [MODEL, PRECISION, BATCH, Column("backend", "back end", 11), ERROR], dump)
    with References([workload for case in cases for workload in case]) as references, ThreadPoolExecutor(jobs) as pool:
        checks = [pool.submit(_check, hasten, case, each, references) for case in cases for each in precisions]
        try:
            for check in as_completed(checks):
                for row in check.result():
                    report.add(row)
        finally:
            pool.shutdown(cancel_futures=True)
    return report
