"""The peer's times, and the tables that keep them."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

from bench.machine import write_whole

RECORDED = Path(__file__).with_name("recorded.csv")


@dataclass(frozen=True)
class Task:
    architecture: str
    precision: str
    batch: int
    # Where the inputs and outputs are: "device" or "host".
    place: str = "device"

    def __str__(self) -> str:
        return f"{self.architecture} {self.precision} batch {self.batch} on the {self.place}"


@dataclass
class PeerTime:
    # Milliseconds by path.
    paths: dict[str, float] = field(default_factory=dict)
    # Why other paths have no time.
    faults: list[str] = field(default_factory=list)

    @property
    def is_fair(self) -> bool:
        """A ratio against the eager path alone would flatter hasten."""
        return any(path != "eager" for path in self.paths)

    @property
    def ms(self) -> float | None:
        return min(self.paths.values(), default=None)

    @property
    def path(self) -> str | None:
        return min(self.paths, key=self.paths.__getitem__, default=None)


def load(path: Path) -> dict[Task, PeerTime]:
    with path.open() as table:
        return {
            Task(row["model"], row["precision"], int(row["batch"]), row["place"]): PeerTime(
                {"recorded": float(row["ms"])}
            )
            for row in csv.DictReader(table)
        }


def save(path: Path, times: dict[Task, PeerTime]) -> None:
    lines = [
        f"{task.architecture},{task.precision},{task.batch},{task.place},{time.ms:.4f}\n"
        for task, time in times.items()
        if time.is_fair
    ]
    write_whole(path, "".join(["model,precision,batch,place,ms\n", *lines]).encode())
