"""Exports skeletons from the PyTorch definitions: python -m bench.export ARCHITECTURE...

It also prints each one's arithmetic, which bench/zoo.py records.
"""

import json
import sys

import numpy as np
import onnx
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from bench import zoo
from bench.machine import write_whole
from bench.peer import models
from bench.workload import Workload

# A tensor of at most this many elements keeps its values.
SMALL = 32


def _strip(graph: onnx.GraphProto) -> None:
    """Leaves only the mean and deviation of each large weight, and drops the exporter's notes."""
    graph.ClearField("value_info")
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.initializer]:
        part.ClearField("metadata_props")
    for node in graph.node:
        node.ClearField("name")
    for tensor in graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        # A tensor of just two values is a mask.
        if values.dtype == np.float32 and values.size > SMALL and len(np.unique(values.ravel()[: 1 << 20])) != 2:
            tensor.doc_string = json.dumps({"mean": float(f"{values.mean():.4g}"), "std": float(f"{values.std():.4g}")})
            tensor.ClearField("raw_data")


def _free_sizes(architecture: zoo.Architecture, names: list[str]) -> list[dict[int, str]]:
    if architecture.signal:
        return [{0: "batch"}]
    if architecture.cache:
        return [{0: "batch"}, {0: "batch", 1: "present"}, {0: "batch"}] + [{0: "batch", 2: "past"}] * len(names[3:])
    return [{0: "batch", 1: "tokens"}] * len(names)


def _name_sizes(graph: onnx.GraphProto, free_sizes: list[dict[int, str]]) -> None:
    """Replaces the exporter's symbols. An output's size that is a formula of them is left without a name."""
    names = {
        info.type.tensor_type.shape.dim[axis].dim_param: name
        for info, free in zip(graph.input, free_sizes, strict=True)
        for axis, name in free.items()
    }
    assert "" not in names, f"the exporter fixed the size {names['']}"
    for info in [*graph.input, *graph.output]:
        for size in info.type.tensor_type.shape.dim:
            if size.dim_param in names:
                size.dim_param = names[size.dim_param]
            elif size.dim_param:
                size.ClearField("dim_param")


def _gflop(module: torch.nn.Module, inputs: list[torch.Tensor]) -> float:
    # The counter does not know the CPU's fused attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        module(*inputs)
    return float(counter.get_total_flops()) / 1e9


def export(model: zoo.Model) -> None:
    architecture, module = model.architecture, models.build(model.name)
    names = list(Workload(model, 1).inputs())
    # An example of batch 1 would fix the batch size.
    inputs, sizes = models.inputs(model.name, 3), torch.export.ShapesCollection()
    free_sizes = _free_sizes(architecture, names)
    for tensor, free in zip(inputs, free_sizes, strict=True):
        sizes[tensor] = dict.fromkeys(free, torch.export.Dim.DYNAMIC)
    program = torch.onnx.export(module, tuple(inputs), input_names=names, dynamic_shapes=sizes, opset_version=20)
    proto = program.model_proto
    _name_sizes(proto.graph, free_sizes)
    _strip(proto.graph)
    write_whole(model.skeleton, proto.SerializeToString())
    gflop = _gflop(module, models.inputs(model.name, 1))
    print(f"{model.name}: {model.skeleton.stat().st_size} bytes, {gflop:.4g} GFLOP a sample")


if __name__ == "__main__":
    with torch.no_grad():
        for name in sys.argv[1:]:
            export(zoo.Model(name, zoo.ARCHITECTURES[name]))
