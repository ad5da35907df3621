"""Runs folders in the ONNX backend-test layout through `hasten check`, on the back end that the options name."""

import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def pytest_addoption(parser):
    group = parser.getgroup("conformance")
    group.addoption("--hasten", default=ROOT / "build/bin/hasten", help="the program to test")
    group.addoption("--backend", default="reference", choices=["reference", "cuda"], help="the back end to test")
    group.addoption("--device", help="the device to test on (default: the back end's first)")
    group.addoption("--graphs", type=int, default=200, help="how many random graphs to check")


@pytest.fixture(scope="session")
def check(request, tmp_path_factory):
    """Checks many folders in one process, and gives each one's report by the folder's name."""
    option = request.config.getoption
    backend = option("--backend")
    device = option("--device") or ("cuda" if backend == "cuda" else "cpu")
    cache = tmp_path_factory.mktemp("cache")

    def run(folders, *arguments):
        command = [option("--hasten"), "check", "--json", "--backend", backend, "--device", device, "--cache", cache]
        done = subprocess.run([*command, *arguments, *folders], capture_output=True, text=True)
        assert done.returncode in (0, 1) and done.stdout, f"exit status {done.returncode}: {done.stderr}"
        return {Path(report["folder"]).name: report for report in json.loads(done.stdout)}

    return run
