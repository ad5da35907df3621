"""The table in docs/operators.md against the standard. A C++ test keeps that table equal to the tracer's."""

import re
from pathlib import Path

import pytest
from onnx import defs

from tests.conformance import refusals

PAGE = (Path(__file__).resolve().parents[2] / "docs/operators.md").read_text()
OUTSIDE_THE_STANDARD = {"EfficientNMS_TRT", "SimplifiedLayerNormalization"}
ROWS = {
    name: (int(since), set(attributes.split()))
    for name, since, attributes in re.findall(r"^\| (\w+) \| (\d+) \|(.*)\|$", PAGE, re.MULTILINE)
    if name not in OUTSIDE_THE_STANDARD
}
SCHEMAS = [schema for schema in defs.get_all_schemas_with_history() if schema.domain == ""]
# These hold types that are refused.
REFUSED_ATTRIBUTES = {"sparse_value", "value_string", "value_strings"}


def test_every_operator_is_either_supported_or_refused():
    assert sorted([*ROWS, *refusals.names_in(refusals.OPERATORS)]) == sorted({schema.name for schema in SCHEMAS})


def test_the_page_names_the_refused_operators():
    assert refusals.names_in(refusals.OPERATORS) <= set(re.findall(r"\w+", PAGE))


@pytest.mark.parametrize("name", ROWS)
def test_a_row_covers_every_version_from_opset_7(name):
    since, attributes = ROWS[name]
    versions = {schema.since_version: schema for schema in SCHEMAS if schema.name == name}
    assert since in versions
    # The first Scan had a batch axis, and was replaced in the next opset.
    assert since <= (9 if name == "Scan" else max(7, min(versions)))
    standard = {attribute for version in versions if version >= since for attribute in versions[version].attributes}
    assert attributes == standard - REFUSED_ATTRIBUTES
