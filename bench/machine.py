"""What the benchmark takes from the machine that it runs on."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build" / "bench"
CORES = len(os.sched_getaffinity(0))


def write_whole(path: Path, data: bytes) -> None:
    """Writes aside and renames, so that a run that is killed leaves no half of a file for the next one to trust."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{path.name}.{os.getpid()}")
    aside.write_bytes(data)
    aside.replace(path)
