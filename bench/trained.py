"""Checks trained models on real inputs, where a small fault cannot hide as it can behind seeded weights."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.hasten import Hasten, RunError
from bench.machine import CORES, WORK
from bench.reference import Distance, open_session
from bench.report import ERROR, PRECISION, Column, Report, Row
from bench.workload import Array, Tensors

FOLDER = WORK / "trained"
COLUMNS = [Column("model", "model", 8), PRECISION, ERROR, Column("answer", "answer", 62)]


def _judge_classes(folder: Path, _: Tensors, actual: Array, expected: Array, precision: str) -> Row:
    labels = (folder / "labels.txt").read_text().splitlines()
    ours, theirs = ([labels[index] for index in np.argsort(-logits[0])[:5]] for logits in (actual, expected))
    distance = Distance.between(actual, expected)
    fault = distance.fault(precision) if ours == theirs else f"ONNX Runtime's top five are {', '.join(theirs)}"
    return {"error": distance.whole, "answer": ", ".join(ours), "fault": fault}


def _embeddings(states: Array, mask: Array) -> Array:
    """The mean over each sentence's tokens, at unit length."""
    sums = np.einsum("btc,bt->bc", states, mask.astype(states.dtype))
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def _judge_embeddings(_: Path, inputs: Tensors, actual: Array, expected: Array, precision: str) -> Row:
    ours, theirs = (_embeddings(states, inputs["attention_mask"]) for states in (actual, expected))
    distance = Distance.between(ours, theirs)
    similarities = (ours[1:] @ ours[0]).tolist()
    return {
        "error": distance.whole,
        "similarities": similarities,
        "answer": "similarity to the first sentence: " + ", ".join(f"{value:.3f}" for value in similarities),
        "fault": distance.fault(precision) or Distance.between(actual, expected).fault(precision),
    }


JUDGES = {"resnet18": _judge_classes, "minilm": _judge_embeddings}


def run(hasten: Hasten, folder: Path, names: Sequence[str], precisions: Sequence[str], dump: Path | None) -> Report:
    report = Report("Trained models on real inputs, against ONNX Runtime in fp32 on the CPU.", COLUMNS, dump)
    for name in names:
        model, inputs = folder / name / "model.onnx", dict(np.load(folder / name / "inputs.npz"))
        expected = open_session(model, CORES).run(None, inputs)[0]
        for precision in precisions:
            row = {"model": name, "precision": precision}
            try:
                actual = hasten.with_options("--precision", precision).run(f"{name}.{precision}", model, inputs)
                report.add(row | JUDGES[name](folder / name, inputs, actual, expected, precision))
            except RunError as error:
                report.add(row | {"fault": str(error)})
    return report
