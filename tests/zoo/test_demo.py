"""The program behind ./dev demo."""

import importlib.util
import subprocess
import sys
import zipfile
from pathlib import Path

from bench.machine import ROOT

MAGIKA = Path(importlib.util.find_spec("magika").origin).parent


def identify(*files):
    return subprocess.run([ROOT / "build/bin/identify_files", MAGIKA, *files], capture_output=True, text=True)


def test_types_come_from_the_content_and_not_the_name(tmp_path):
    source, archive, empty = (tmp_path / name for name in ["a.txt", "b.txt", "c.txt"])
    source.write_bytes((ROOT / "examples/demo/identify_files.cpp").read_bytes())
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.write(ROOT / "LICENSE", "LICENSE")
    empty.touch()
    result = identify(source, archive, sys.executable, empty)
    assert result.returncode == 0, result.stderr
    rows = result.stdout.splitlines()[-4:]
    for row, expected in zip(rows, ["C++ source", "Zip archive", "ELF executable", "too short"], strict=True):
        assert expected in row


def test_a_missing_file_is_one_clear_error(tmp_path):
    result = identify(tmp_path / "missing")
    assert (result.returncode, result.stderr) == (1, f"error: {tmp_path}/missing is not a file\n")
