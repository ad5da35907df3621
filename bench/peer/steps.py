"""Steps a decoder through growing lengths, twice: python -m bench.peer.steps ARCHITECTURE PRECISION STEPS

It does and prints what bench/decode_steps.cpp does. It is eager, because a CUDA graph cannot follow the lengths.
"""

import json
import sys
import time
from statistics import median

import torch

from bench.peer import models, worker


def main(name: str, precision: str, steps: int) -> None:
    worker.configure()
    # cuDNN's attention builds a plan for each new length, which would make the first pass far slower.
    torch.backends.cuda.enable_cudnn_sdp(False)
    module = worker.module_on_gpu(name, precision)
    first = [worker.as_input(name, precision, tensor.cuda()) for tensor in models.inputs(name, 1, tokens=1)]
    token, mask, position, *start = first
    leading = [(token + step, mask.new_ones(1, mask.shape[1] + step), position + step) for step in range(steps)]
    passes = {}
    for each in ("first", "again"):
        past, milliseconds = start, []
        for inputs in leading:
            began = time.perf_counter()
            _, *past = module(*inputs, *past)
            torch.cuda.synchronize()
            milliseconds.append(1e3 * (time.perf_counter() - began))
        passes[each] = {"total_ms": sum(milliseconds), "median_ms": median(milliseconds), "max_ms": max(milliseconds)}
    print(json.dumps(passes))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
