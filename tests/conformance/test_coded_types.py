"""Casts to and from the types of 8 bits or fewer, for every code and every f16, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

from tests.conformance.drawing import case
from tests.conformance.folders import write_case

FLOATS = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float4_e2m1fn"]
EXACT = ["--rtol", "0", "--atol", "0"]


def assert_casts(check, folder, x, y, **attributes):
    made = case("Cast", 25, [x], expected=[y], to=helper.np_dtype_to_tensor_dtype(y.dtype), **attributes)
    [report] = check([write_case(folder, *made)], *EXACT).values()
    assert report["status"] == "pass", report["reason"]


@pytest.mark.parametrize("name", [*FLOATS, "float8_e8m0fnu", "int4", "uint4", "int2", "uint2"])
def test_every_code_has_its_value(name, check, tmp_path):
    dtype = getattr(ml_dtypes, name)
    bits = (ml_dtypes.finfo if "float" in name else ml_dtypes.iinfo)(dtype).bits
    # An odd count leaves the last byte of a packed type part full.
    codes = np.arange(2**bits + 1).astype("uint8") % np.uint16(2**bits)
    x = codes.astype("uint8").view(dtype)
    assert_casts(check, tmp_path, x, x.astype("float64"))


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", FLOATS)
def test_every_f16_rounds_to_its_code(name, saturate, check, tmp_path):
    dtype = getattr(ml_dtypes, name)
    x = np.arange(2**16).astype("uint16").view("float16")
    x = x[~np.isnan(x)]
    limit = float(ml_dtypes.finfo(dtype).max) if saturate else np.inf
    assert_casts(check, tmp_path, x, x.astype("float32").clip(-limit, limit).astype(dtype), saturate=saturate)
