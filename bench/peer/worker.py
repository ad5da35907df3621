"""Times one model in PyTorch: python -m bench.peer.worker ARCHITECTURE PRECISION BATCH PATH...

A path is `eager`, `compile` (torch.compile with frozen weights) or `compile+pdl` (the same with programmatic dependent
launch). All are channels-last, with TF32 off, and are replayed from a CUDA graph, so no Python time counts.

The worker prints a line when it has compiled, waits for a line that says the GPU is idle, and then prints one JSON
object: each path's time in milliseconds, and the faults of those that have none.
"""

import itertools
import json
import os
import statistics
import sys
from collections.abc import Callable, Sequence

import torch
import torch._inductor.config as inductor

from bench.peer import models


def _on_gpu(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    tensor = tensor.cuda().to(dtype) if tensor.is_floating_point() else tensor.cuda()
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor


def _capture(function: Callable[..., torch.Tensor], inputs: Sequence[torch.Tensor]) -> torch.cuda.CUDAGraph:
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            function(*inputs)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        function(*inputs)
    return graph


def _median_ms(graph: torch.cuda.CUDAGraph, runs: int) -> float:
    events = [torch.cuda.Event(enable_timing=True) for _ in range(runs + 1)]
    for _ in range(20):
        graph.replay()
    events[0].record()
    for event in events[1:]:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in itertools.pairwise(events)))


def main(name: str, precision: str, batch: int, paths: Sequence[str]) -> None:
    # Whatever the libraries print goes to the log, and not among the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    inductor.freezing = True
    inductor.triton.enable_pdl = "compile+pdl" in paths

    dtype = {"fp32": torch.float32, "fp16": torch.float16}[precision]
    model = models.build(name).cuda().to(dtype).to(memory_format=torch.channels_last)
    inputs = [_on_gpu(tensor, dtype) for tensor in models.inputs(name, batch)]
    # A graph holds the addresses of its function's weights, so the functions must outlive the graphs.
    functions = {path: model if path == "eager" else torch.compile(model, dynamic=False) for path in paths}
    graphs, faults = {}, []
    for path, function in functions.items():
        try:
            graphs[path] = _capture(function, inputs)
        except Exception as error:
            faults.append(f"{path} failed: {error!r:.200}")
    torch.cuda.synchronize()

    print("ready", file=replies, flush=True)
    if sys.stdin.readline():
        times = {path: _median_ms(graph, 300 if batch == 1 else 80) for path, graph in graphs.items()}
        print(json.dumps({"ms": times, "faults": faults}), file=replies, flush=True)
        # Tearing down a context disturbs the GPU, so this process stays until the others have been timed.
        sys.stdin.read()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4:])
