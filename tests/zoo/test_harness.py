"""The benchmark must notice what goes wrong, and go on."""

import json
import sys

import numpy as np
import pytest

from bench import zoo
from bench.__main__ import main
from bench.peer import times
from bench.reference import Distance, References, open_session
from bench.workload import Workload

MODELS = {model.name: model for model in zoo.MODELS}
SMALL = ["--models", "mobilenet_v3_large", "--batches", "1"]


def stand_in(tmp_path, body):
    """A program in place of hasten or of the peer's worker."""
    path = tmp_path / "stand_in"
    path.write_text(f"#!{sys.executable}\nimport json, os, sys, time\n{body}\n")
    path.chmod(0o755)
    return str(path)


def failed_report(tmp_path, *arguments):
    assert main([*arguments, "--dump", str(tmp_path / "report"), "--logs", str(tmp_path / "logs")]) == 1
    return json.loads((tmp_path / "report.json").read_text())


def test_a_large_batch_has_no_equal_neighbours_and_no_period():
    order = np.array(Workload(MODELS["resnet50"], 64).order())
    assert np.all(order[1:] != order[:-1])
    assert all(np.any(order[shift:] != order[:-shift]) for shift in range(1, 60))


def test_samples_differ_in_scale_and_in_length():
    deviations = Workload(MODELS["resnet50"], 8).inputs()["image"].std(axis=(1, 2, 3)).round(2)
    assert len(set(deviations)) == 8
    assert np.all((deviations >= 0.3) & (deviations <= 0.8))
    assert Workload(MODELS["bert_base"], 3, 7, padded=True).inputs()["attention_mask"].sum(axis=1).tolist() == [5, 7, 2]
    assert Workload(MODELS["bert_base"], 3).inputs()["attention_mask"].all()


@pytest.mark.parametrize("name", ["mobilenet_v3_large", "minilm_l6"])
def test_a_tiled_reference_is_that_of_the_whole_batch(name):
    workload = Workload(MODELS[name], 11, 7, padded=True)
    zoo.fill([workload.model])
    with References([workload]) as references:
        whole = open_session(workload.model.path, 2).run(None, workload.inputs())[0]
        assert Distance.between(references.output(workload), whole).fault("fp32") == ""


def test_one_wrong_sample_fails_a_large_batch():
    expected = np.ones((64, 10), np.float32)
    actual = expected.copy()
    actual[40] *= 1.02
    distance = Distance.between(actual, expected)
    assert distance.whole < 5e-3
    assert distance.fault("fp16")


@pytest.mark.parametrize("actual", [np.full((2, 3), np.nan, np.float32), np.ones((3, 2), np.float32), np.ones((2, 3))])
def test_nan_and_a_wrong_shape_or_type_fail(actual):
    assert Distance.between(actual, np.ones((2, 3), np.float32)).fault("fp16")


def test_a_fast_wrong_answer_earns_no_ratio(tmp_path):
    hasten = stand_in(
        tmp_path,
        "import numpy\n"
        "numpy.save(sys.argv[sys.argv.index('--output') + 1] + '/output_0.npy', numpy.ones((1, 1000), 'f'))\n"
        "print(json.dumps({'build_s': 1, 'median_ms': 0.001}))",
    )
    report = failed_report(tmp_path, *SMALL, "--peer", "recorded", "--hasten", hasten)
    [row] = report["rows"]
    assert row["fault"].startswith("wrong output")
    assert row["peer_ms"] == 0.315
    assert "ratio" not in row
    assert "RECORDED" in report["title"]


@pytest.mark.parametrize("mode", [["speed", "--peer", "none"], ["check"]], ids=lambda mode: mode[0])
@pytest.mark.parametrize(
    ("ending", "fault"),
    [("sys.exit(1)", "exit status 1"), ("os.kill(os.getpid(), 9)", "Killed"), ("time.sleep(60)", "stopped after 1 s")],
)
def test_a_failed_process_is_a_row(mode, ending, fault, tmp_path):
    hasten = stand_in(tmp_path, f"print('last words', file=sys.stderr, flush=True)\n{ending}")
    report = failed_report(tmp_path, *mode, *SMALL, "--precisions", "fp32", "fp16", "--hasten", hasten, "--timeout=1")
    assert [row["fault"].removeprefix("no result: ") for row in report["rows"]] == [f"{fault}: last words"] * 2
    assert [log.read_text() for log in (tmp_path / "logs").iterdir()] == ["last words\n"] * 2


WORKER = """
name, _, _, *paths = sys.argv[1:]
if name == "broken" and "compile+pdl" in paths:
    sys.exit("no such kernel")
time.sleep({"stuck": 60, "slow": 0.5}.get(name, 0))
def log(event):
    with open(sys.argv[0] + ".events", "a") as events:
        print(event, file=events)
log("compiled")
print("ready", flush=True)
sys.stdin.readline()
log("start")
time.sleep(0.05)
log("end")
ms = {"eager": 3, "compile": 2, "compile+pdl": 1}
print(json.dumps({"ms": {path: ms[path] for path in paths}, "faults": []}), flush=True)
sys.stdin.read()
"""


def test_peers_are_timed_one_at_a_time_after_all_have_compiled(tmp_path, monkeypatch):
    monkeypatch.setattr(times, "WORKER", [stand_in(tmp_path, WORKER)])
    monkeypatch.setattr(times, "CORES", 16)
    tasks = [times.Task(name, "fp16", 1) for name in ["quick", "stuck", "broken", "slow"]]
    quick, stuck, broken, slow = times.live(tasks, timeout_s=4).values()
    assert (tmp_path / "stand_in.events").read_text().split() == ["compiled"] * 5 + ["start", "end"] * 5
    assert (quick.path, quick.ms, quick.faults) == ("compile+pdl", 1, [])
    assert slow == quick
    assert (broken.path, broken.faults) == ("compile", ["compile+pdl failed: no such kernel"])
    assert not stuck.is_fair
    assert "ran out of time" in stuck.faults[0]
