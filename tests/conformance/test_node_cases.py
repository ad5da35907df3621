"""The onnx package's node tests. Each one passes, or is refused by name for a reason in refusals.py."""

import re
from pathlib import Path

import onnx
import pytest

from tests.conformance import refusals

FOLDERS = sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir())
# The tolerances of the package's own runner.
TOLERANCES = ["--rtol", "1e-3", "--atol", "1e-7"]


def type_name(value):
    kind = value.type.WhichOneof("value").removesuffix("_type")
    return onnx.TensorProto.DataType.Name(value.type.tensor_type.elem_type).lower() if kind == "tensor" else kind


def expected_refusal(folder):
    """The names that the message must hold. There are none if the case must pass."""
    graph = onnx.load(folder / "model.onnx").graph
    if types := {type_name(value) for value in [*graph.input, *graph.output]} & refusals.names_in(refusals.TYPES):
        return any, types
    operators = {
        node.op_type for node in graph.node if node.domain or node.op_type in refusals.names_in(refusals.OPERATORS)
    }
    return all, operators or {name for pattern, name in refusals.USES.items() if re.fullmatch(pattern, folder.name)}


@pytest.fixture(scope="module")
def reports(check, request):
    chosen = [item.callspec.params["folder"] for item in request.session.items if item.originalname == "test_node_case"]
    return check(chosen, *TOLERANCES)


def test_the_package_holds_its_cases():
    assert len(FOLDERS) == 1765


def marks_of(folder):
    if re.fullmatch("test_bernoulli.*_expanded", folder.name):
        return [pytest.mark.skip(reason="the file holds another generator's draws")]
    reason = "the file holds a rounding error of 1.9e-7 where the exact result is 0"
    return [pytest.mark.xfail(reason=reason, strict=True)] if folder.name.startswith("test_dft_inverse") else []


@pytest.mark.parametrize("folder", [pytest.param(folder, id=folder.name, marks=marks_of(folder)) for folder in FOLDERS])
def test_node_case(folder, reports):
    report = reports[folder.name]
    enough, names = expected_refusal(folder)
    assert report["status"] == ("refused" if names else "pass"), report["reason"]
    assert enough(name in report["reason"] for name in names), report["reason"]
