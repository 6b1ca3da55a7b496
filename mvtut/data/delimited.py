"""A CSV or TSV file: its first rows as text, and the rest in bulk."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from mvtut.data.cells import EMPTY, stripped
from mvtut.errors import InputError

ENCODINGS = ["utf-8", "cp1252"]  # and any that a byte order mark names
TOP = 1_000  # rows, from which the header and the columns' kinds are told
MAX_CELLS = 400_000_000
NO_NUMBER = [*EMPTY, *map(str.upper, EMPTY), "NaN"]


class Delimited:
    """Rows count from 1, as a spreadsheet shows them, empty ones too."""

    def __init__(self, path: Path) -> None:
        decoded = UnicodeDammit(path.read_bytes(), user_encodings=ENCODINGS)
        text = decoded.unicode_markup or ""
        if "\0" in text:
            raise InputError(f"{path} is not text. Save it as CSV in UTF-8.")
        self.path, self.mark = path, _separator(text)
        self.commas = self.mark != "," and "," in text  # perhaps decimal
        self.lines = text.encode().splitlines(keepends=True)
        top, shapes = self._scan()
        self.width, first = _width({n: s[0] for n, s in shapes.items()})
        self.header = 0  # its row, where the layout alone shows it
        short = len(shapes) > 2 and shapes[first][0] == self.width - 1
        if short and text.startswith('"'):  # R's row names have no heading
            top[first].insert(0, "")
            shapes[first], self.header = (self.width, self.width), first
        self._require_width(shapes, first)
        rows = [
            (row + [""] * self.width)[: self.width] for row in top.values()
        ]
        self.top = stripped(pd.DataFrame(rows, list(top), dtype=object))
        self.used = list(shapes)

    def _scan(self) -> tuple[dict[int, list[str]], dict[int, tuple[int, int]]]:
        """The first used rows; and of each, its cells and its last in use."""
        reader = csv.reader(
            map(bytes.decode, self.lines),
            delimiter=self.mark,
            skipinitialspace=True,
        )
        top: dict[int, list[str]] = {}
        shapes, self.ends = {}, [0]  # the line that ends each row
        try:
            for n, row in enumerate(reader, 1):
                self.ends.append(reader.line_num)
                last = len(row)
                while last and not row[last - 1].strip():
                    last -= 1
                if last:
                    shapes[n] = len(row), last
                    if len(top) < TOP:
                        top[n] = row
        except csv.Error as error:
            raise InputError(
                f"{self.path}, row {len(self.ends)}: {error}."
            ) from error
        if not shapes:
            raise InputError(f"{self.path} is empty.")
        if len(self.ends) * max(shapes.values())[0] > MAX_CELLS:
            raise InputError(f"{self.path} has over {MAX_CELLS:,} cells.")
        return top, shapes

    def _require_width(
        self, shapes: dict[int, tuple[int, int]], first: int
    ) -> None:
        """A title may be shorter, and empty cells may trail."""
        opening = min(shapes)
        for n, (cells, last) in shapes.items():
            title = n < first or (n == opening and cells == 1)
            if last > self.width or (cells < self.width and not title):
                raise InputError(
                    f"{self.path}, row {n} has {cells} cells, and most have "
                    f"{self.width}. Look for a stray or missing "
                    f"{self.mark!r} or quote."
                )

    def below(self, row: int, numeric: Collection[int]) -> pd.DataFrame:
        """The later rows. Of `numeric`, columns of plain numbers are floats.

        All others are text, which takes ten times the time and the memory.
        """
        used, columns = [n for n in self.used if n > row], range(self.width)
        numeric = set() if self.commas else set(numeric)
        lines = (self.lines[self.ends[n - 1] : self.ends[n]] for n in used)
        try:
            table = pd.read_csv(
                io.BytesIO(b"".join(map(b"".join, lines))),
                sep=self.mark,
                names=columns,
                usecols=columns,
                index_col=False,
                dtype={n: object for n in columns if n not in numeric},
                na_values=dict.fromkeys(numeric, NO_NUMBER),
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            raise InputError(
                f"{self.path}, row {used[-1]}: a quote is never closed."
            ) from error
        numbers = table.select_dtypes("number").astype(float)
        numbers = numbers.loc[:, ~np.isinf(numbers.to_numpy()).any(0)]
        text = stripped(table.drop(columns=numbers.columns))
        table = pd.concat([numbers, text], axis=1)[columns].set_axis(used)
        return table.reindex(range(row + 1, len(self.ends)))


def _width(cells: dict[int, int]) -> tuple[int, int]:
    """How many cells most rows have, and the first row that is no title."""
    counts, opening = Counter(reversed(cells.values())), cells[min(cells)]
    width = max(counts, key=lambda w: (counts[w], -abs(w - opening)))
    return width, next(n for n in cells if cells[n] >= min(2, width - 1))


def _separator(text: str) -> str:
    """A tab or a semicolon comes before a comma, which may be decimal."""
    lines = [x.strip(" ") for x in text[: 2**20].splitlines() if x][:30]
    bare = ["".join(line.split('"')[::2]) for line in lines]
    for mark in "\t;,|":
        if 2 * sum(mark in line for line in bare) > len(bare):
            return mark
    spaced = lines and re.fullmatch(r"[-+.\de]+( +[-+.\de]+)+", lines[-1])
    return " " if spaced else ","
