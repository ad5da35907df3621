"""Draws seeded one-node models, and checks them."""

import random

import numpy as np
import onnx
from onnx import helper

from tests.conformance.folders import open_session, write_case

TRIALS = 40


class Draw(random.Random):
    def ints(self, count, least, most):
        return [self.randint(least, most) for _ in range(count)]

    def array(self, shape, dtype="float32"):
        """Small values with ties among them, whose sums and products are exact in every type."""
        least = 0 if np.dtype(dtype).kind == "u" else -4
        return np.array(self.ints(int(np.prod(shape)), least, 4)).reshape(shape).astype(dtype)

    def axes(self, rank, count=None):
        chosen = self.sample(range(rank), count or self.randint(1, rank))
        return [axis - rank * self.randint(0, 1) for axis in chosen]

    def window(self, rank, dilated=True):
        kernel = self.ints(rank, 1, 3)
        attributes = {"kernel_shape": kernel, "strides": self.ints(rank, 1, 3)}
        if self.random() < 0.3:
            # ONNX Runtime does not pad dilated windows by itself, and shifts windows that are smaller than a stride.
            strides = list(map(min, attributes["strides"], kernel))
            return attributes | {"auto_pad": self.choice(["VALID", "SAME_UPPER", "SAME_LOWER"]), "strides": strides}
        attributes["pads"] = [self.randrange(size) for size in kernel * 2]
        return attributes | ({"dilations": self.ints(rank, 1, 2)} if dilated else {})


def indices(values):
    return np.array(values, np.int64)


def case(op_type, opset, inputs, outputs=1, expected=None, **attributes):
    """A model, its inputs and its outputs. With nothing `expected`, ONNX Runtime gives the outputs."""
    names = ["" if value is None else f"in{index}" for index, value in enumerate(inputs)]
    feed = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    domain, _, op_type = op_type.rpartition(".")
    wanted = [f"out{index}" for index in range(outputs)] if isinstance(outputs, int) else outputs
    node = helper.make_node(op_type, names, wanted, domain=domain, **attributes)
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in feed.items()
    ]
    graph = helper.make_graph([node], op_type, declared, [helper.make_empty_tensor_value_info(n) for n in wanted if n])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid(domain, opset)], ir_version=10)
    if expected is None:
        expected = open_session(model).run(None, feed)
    for output, value in zip(model.graph.output, expected, strict=True):
        output.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(value.dtype)
    return model, (feed.values(), expected)


def check_seeds(generate, check, tmp_path):
    folders = [write_case(tmp_path / str(seed), *generate(Draw(seed))) for seed in range(TRIALS)]
    faults = [
        f"seed {seed}: {report['reason']}\n{onnx.printer.to_text(onnx.load(tmp_path / seed / 'model.onnx').graph)}"
        for seed, report in check(folders).items()
        if report["status"] != "pass"
    ]
    assert not faults, "\n".join(faults)
