"""A table that is printed, and saved, row by row, so that a run that is cut short keeps what it found."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.machine import write_whole

# Values by column key. A row has failed if its "fault" is not empty.
Row = dict[str, Any]


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    width: int = 0
    # How to format a number. A column without one holds text.
    number: str = ""

    def text(self, row: Row) -> str:
        value = row.get(self.key)
        return "" if value is None else format(value, self.number)

    def pad(self, text: str) -> str:
        width = max(self.width, len(self.title))
        return text.rjust(width) if self.number else text.ljust(width)


MODEL = Column("model", "model", 28)
PRECISION = Column("precision", "precision")
BATCH = Column("batch", "batch", 6)
ERROR = Column("error", "error", 7, ".1e")
_RESULT = Column("result", "result")


class Report:
    def __init__(self, title: str, columns: Sequence[Column], dump: Path | None) -> None:
        """`dump` is the path, less its extension, of a JSON and a Markdown copy."""
        self.rows: list[Row] = []
        self._title, self._columns, self._dump = title, [*columns, _RESULT], dump
        self._notes: list[str] = []
        print(f"{title}\n")
        self._print([column.title for column in self._columns])

    @property
    def passed(self) -> bool:
        return bool(self.rows) and not any(row["fault"] for row in self.rows)

    def add(self, row: Row) -> None:
        self.rows.append(row)
        self._print(self._cells(row))
        self._save()

    def note(self, text: str) -> None:
        print(text if self._notes else f"\n{text}", flush=True)
        self._notes.append(text)
        self._save()

    def note_mean_ratio(self, label: str, rows: Sequence[Row]) -> None:
        if ratios := [row["ratio"] for row in rows if "ratio" in row]:
            scope = f"{len(rows)} files" if len(ratios) == len(rows) else f"ONLY {len(ratios)} of {len(rows)} files"
            self.note(f"{label}: geometric mean {statistics.geometric_mean(ratios):.3f} over {scope}")

    def close(self) -> None:
        failed = sum(bool(row["fault"]) for row in self.rows)
        self.note(f"{len(self.rows) - failed} passed, {failed} failed")

    def _cells(self, row: Row) -> list[str]:
        shown = row | {"result": f"FAILED: {row['fault']}" if row["fault"] else "ok"}
        return [column.text(shown) for column in self._columns]

    def _print(self, cells: Sequence[str]) -> None:
        print("  ".join(map(Column.pad, self._columns, cells)).rstrip(), flush=True)

    def _save(self) -> None:
        if self._dump is None:
            return
        table = [
            [column.title for column in self._columns],
            ["--:" if column.number else "---" for column in self._columns],
            *map(self._cells, self.rows),
        ]
        lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |" for cells in table]
        markdown = [self._title, "", *lines, "", *(f"- {note}" for note in self._notes), ""]
        write_whole(Path(f"{self._dump}.md"), "\n".join(markdown).encode())
        # JSON has no infinity or NaN, which the error of a wrong output can be.
        rows = json.loads(json.dumps(self.rows), parse_constant=str)
        record = {"title": self._title, "rows": rows, "notes": self._notes}
        write_whole(Path(f"{self._dump}.json"), json.dumps(record, indent=1).encode())
