import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

ROOT = Path(__file__).parents[2]


class Cli:
    """Calls the program in a scratch folder, and writes the files that it is to read."""

    program = ROOT / "build/bin/hasten"

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, status=0, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        environment = os.environ | {"XDG_CACHE_HOME": str(self.folder), "TERM": "xterm"} | options.pop("env", {})
        command = [options.pop("program", self.program), *map(str, arguments)]
        result = subprocess.run(command, cwd=self.folder, env=environment, text=True, timeout=120, **options)
        assert result.returncode == status, result.stderr
        return result

    def error(self, *arguments, status=1, **options):
        """The one message of a call that fails and prints no result."""
        result = self(*arguments, status=status, **options)
        assert not result.stdout
        assert result.stderr.startswith("hasten: error: ")
        assert result.stderr.count("hasten: ") == 1
        return result.stderr.removeprefix("hasten: error: ").rstrip()

    def model(self, text, name="model.onnx", opsets='"" : 17'):
        model = onnx.parser.parse_model(f"<ir_version: 8, opset_import: [{opsets}]> {text}")
        (self.folder / name).parent.mkdir(exist_ok=True)
        onnx.save(model, self.folder / name)
        return name

    def identity(self, dtype, shape, name="x"):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype).newbyteorder("="))
        x, y = (helper.make_tensor_value_info(each, element, shape) for each in (name, "y"))
        graph = helper.make_graph([helper.make_node("Identity", [name], ["y"])], "identity", [x], [y])
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        onnx.save(model, self.folder / "identity.onnx")
        return "identity.onnx"

    def npy(self, name, array):
        np.save(self.folder / name, array)
        return name

    def case(self, name, text, *data_sets, **options):
        """Each data set is a list of inputs and a list of expected outputs."""
        self.model(text, f"{name}/model.onnx", **options)
        for number, (inputs, outputs) in enumerate(data_sets):
            (folder := self.folder / name / f"test_data_set_{number}").mkdir()
            for role, arrays in (("input", inputs), ("output", outputs)):
                for index, array in enumerate(arrays):
                    onnx.save_tensor(numpy_helper.from_array(array), folder / f"{role}_{index}.pb")
        return name

    def output(self, index=0):
        return np.load(self.folder / f"out/output_{index}.npy")


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


@pytest.fixture
def add(cli):
    return cli.model("""
        add (float[batch,2] a, float[batch,2] b) => (float[batch,2] sum, float[batch,2] difference) {
            sum = Add(a, b)
            difference = Sub(a, b)
        }""")
