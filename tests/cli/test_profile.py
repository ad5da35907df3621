import json
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper


def conv_and_relu(cli, conv="conv", relu="relu"):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 8, 32, 32]) for name in "xy")
    nodes = [helper.make_node("Conv", ["x", "w"], ["c"], conv), helper.make_node("Relu", ["c"], ["y"], relu)]
    weights = numpy_helper.from_array(np.ones((8, 8, 1, 1), np.float32), "w")
    graph = helper.make_graph(nodes, "layer", [x], [y], [weights])
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), cli.folder / "m")
    return "m"


def profile(cli, model, *flags):
    return cli("profile", model, "--device", "cpu", "--seconds", "0.01", *flags).stdout


@pytest.mark.parametrize(
    ("level", "steps"), [("none", [["conv"], ["Relu_1"]]), ("extended", [["conv", "Relu_1"]])], ids=["none", "extended"]
)
def test_a_fused_step_names_all_its_nodes(cli, level, steps):
    result = json.loads(profile(cli, conv_and_relu(cli, relu=""), "--json", "--set", f"onnxruntime.opt_level={level}"))
    assert [step["nodes"] for step in result["steps"]] == steps


def test_the_table_lists_the_slowest_and_the_trace_holds_all_in_order(cli):
    flags = ["--set", "onnxruntime.opt_level=none", "--top", "1", "--trace", "trace.json"]
    lines = profile(cli, conv_and_relu(cli), *flags).splitlines()
    assert lines[3].split() == ["time", "share", "kernel", "nodes"]
    assert lines[5] == "and 1 faster steps; see --top"
    events = json.loads((cli.folder / "trace.json").read_text())["traceEvents"]
    conv, relu = (event for event in events if event["ph"] == "X")
    assert (conv["name"], relu["name"], relu["ts"]) == ("conv", "relu", conv["dur"])
    assert lines[4].split()[-1] == max(conv, relu, key=lambda event: event["dur"])["name"]


def test_a_back_end_with_no_finer_times_is_one_step(cli):
    steps = json.loads(profile(cli, conv_and_relu(cli), "--json", "--backend", "reference"))["steps"]
    assert [step["kernel"] for step in steps] == ["reference"]
    assert steps[0]["ms"] > 0


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_a_page_that_needs_nothing_else(cli):
    name = "<script>'&amp;\"><img src=x>节点\\"
    profile(cli, conv_and_relu(cli, conv=name), "--html", "page.html", "--set", "onnxruntime.opt_level=none")
    page = Page((cli.folder / "page.html").read_text())
    assert name in page.texts
    assert not page.tags & {"script", "img", "link"}
    assert [value for key, value in page.attributes if key in ("href", "src")] == ["#step0", "#step1"]
    assert any(key == "title" and value.endswith(name) for key, value in page.attributes)
