import json
import os
import signal
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

VERSION_1 = Path(__file__).with_name("version_1.hasten")
BACKENDS = pytest.mark.parametrize("backend", ["reference", "onnxruntime"])


def scaled_model(folder, weights):
    """y = x * weights, with the weights in a file of their own."""
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", weights.size]) for name in "xy")
    node = helper.make_node("Mul", ["x", "w"], ["y"])
    graph = helper.make_graph([node], "scaled", [x], [y], [numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    return "model.onnx"


@BACKENDS
def test_an_engine_file_needs_no_other_file(cli, backend):
    # More than one chunk of the checksum.
    weights = np.arange(3 << 19, dtype=np.float32)
    model = scaled_model(cli.folder, weights)
    built = cli("build", model, "--output", "m.hasten", "--backend", backend, "--shape", f"x=1x{weights.size}")
    assert f"backend={backend}" in built.stdout
    assert "wrote m.hasten" in built.stdout
    for name in (model, "weights.bin"):
        (cli.folder / name).unlink()
    result = cli("run", "m.hasten", "--input", "x=" + cli.npy("x.npy", weights[None] * 0 + 2), "--output", "out")
    assert result.stdout.startswith(f"backend {backend}")
    assert result.stderr == ""
    np.testing.assert_array_equal(cli.output(), 2 * weights[None])

    with (cli.folder / "m.hasten").open("r+b") as file:
        file.seek(5 << 20)
        file.write(b"damage")
    assert 'the section "weights.bin"' in cli.error("run", "m.hasten")


@BACKENDS
def test_a_file_of_format_version_1_still_opens(cli, backend):
    """The file is never to be made again: it stands for all those that users have."""
    assert VERSION_1.read_bytes()[:12] == b"\x89HASTEN\n" + struct.pack("<I", 1)
    ones = cli.npy("x.npy", np.ones((2, 4), np.float32))
    cli("run", VERSION_1, "--backend", backend, "--device", "cpu", "--input", f"x={ones}", "--output", "out")
    np.testing.assert_array_equal(cli.output(), [[1, 2, 3, 4]] * 2)
    assert "above max_batch=8" in cli("run", VERSION_1, "--backend", backend, "--shape", "x=9x4", status=1).stderr
    assert json.loads(cli("inspect", VERSION_1, "--json").stdout)["format"] == "hasten engine"


def test_a_range_gives_the_usual_shape_and_limits_runs(cli, add):
    assert "batch 1..8" in cli("build", add, "-o", "add.hasten", "--shape", "a=1x2..3x2..8x2").stdout
    assert "f32[3,2]" in cli("run", "add.hasten").stdout
    assert "9, outside the range 1..8" in cli.error("run", "add.hasten", "--shape", "a=9x2", "--shape", "b=9x2")
    assert "MIN..MAX" in cli.error("build", add, "-o", "x", "--shape", "a=8x2..1x2", status=2)


def test_another_back_end_is_a_rebuild(cli, add):
    cli("build", add, "-o", "add.hasten", "--backend", "reference", "--shape", "a=1x2")
    assert "warning: the engine file was built for" in cli("run", "add.hasten", "--backend", "onnxruntime").stderr
    assert "rebuild=never" in cli.error("run", "add.hasten", "--backend", "onnxruntime", "--set", "rebuild=never")


def test_a_bad_destination_is_refused(cli, add):
    os.mkfifo(cli.folder / "pipe")
    for path, reason in ((add, "the model itself"), ("no/m", "does not exist"), (".", "folder"), ("pipe", "regular")):
        assert reason in cli.error("build", add, "--output", path)
    assert "--output is required" in cli.error("build", add, status=2)


def test_ctrl_c_while_writing_ends_the_build_within_a_second_and_leaves_no_file(cli):
    model = scaled_model(cli.folder, np.ones(4, np.float32))
    # The whole file goes into the engine, which makes the write last. It is sparse, so it costs nothing to make.
    os.truncate(cli.folder / "weights.bin", 1 << 28)
    (out := cli.folder / "out").mkdir()
    command = [cli.program, "build", cli.folder / model, "--output", out / "m.hasten", "--backend", "reference"]

    def take_ctrl_c():  # A job in the background inherits it as ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=take_ctrl_c) as process:
        while not any(out.iterdir()):
            assert process.poll() is None
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=1) == 1
        assert process.stderr.read() == "hasten: error: cancelled\n"
    assert list(out.iterdir()) == []
