"""A CSV or TSV file: its first rows as text, and the rest in bulk."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from mvtut.data.cells import EMPTY, NUMBER, stripped
from mvtut.data.separators import separator
from mvtut.errors import InputError

ENCODINGS = ["utf-8", "cp1252"]  # and any that a byte order mark names
# The header and the columns' kinds are told from at least this much.
TOP_ROWS, TOP_CELLS = 30, 20_000
MAX_CELLS = 400_000_000
NO_NUMBER = [*EMPTY, *map(str.upper, EMPTY), "NaN"]


class Delimited:
    """Rows count from 1, as a spreadsheet shows them, empty ones too."""

    def __init__(self, path: Path) -> None:
        decoded = UnicodeDammit(path.read_bytes(), user_encodings=ENCODINGS)
        # Excel neither shows nor counts an opening line such as sep=;
        text = re.sub(r"^sep=.\r?\n", "", decoded.unicode_markup or "")
        if "\0" in text:
            raise InputError(f"{path} is not text. Save it as CSV in UTF-8.")
        self.path, self.mark = path, separator(text)
        self.commas = self.mark != "," and "," in text  # perhaps decimal
        # Python's csv module on Windows can double the carriage return.
        text = text.replace("\r\r\n", "\n")
        if self.mark == " ":
            text = text.removeprefix("# ")  # NumPy's header
        self.lines = text.encode().splitlines(keepends=True)
        top, shapes = self._scan()
        self.width, first = _width({n: s[0] for n, s in shapes.items()})
        # Where all rows end in a mark, a header need not.
        needed = min(self.width, max(last for _, last in shapes.values()))
        self.header = 0  # its row, where the layout alone shows it
        rows = [row for n, row in top.items() if n >= first]
        if len(rows[0]) == needed - 1 and _has_row_names(rows, text[0] == '"'):
            top[first].insert(0, "")
            shapes[first], self.header = (needed, needed), first
        self._require_width(shapes, first, needed)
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
        shapes, seen = {}, 0
        self.ends = [0]  # the line that ends each row
        try:
            for n, row in enumerate(reader, 1):
                self.ends.append(reader.line_num)
                last = len(row)
                while last and not row[last - 1].strip():
                    last -= 1
                if last:
                    shapes[n] = len(row), last
                    if len(top) < TOP_ROWS or seen < TOP_CELLS:
                        top[n], seen = row, seen + len(row)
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
        self, shapes: dict[int, tuple[int, int]], first: int, needed: int
    ) -> None:
        """A title may be shorter, and empty cells may trail."""
        opening = min(shapes)
        for n, (cells, last) in shapes.items():
            title = n < first or (n == opening and cells == 1)
            if last > self.width or (cells < needed and not title):
                raise InputError(
                    f"{self.path}, row {n} has {cells} cells, and most have "
                    f"{self.width}. Look for a stray or missing "
                    f"{self.mark!r} or quote."
                )

    def below(self, row: int, numeric: set[int]) -> pd.DataFrame:
        """The later rows. Of `numeric`, columns of plain numbers are floats.

        All others are text, which takes ten times the time and the memory.
        """
        used, columns = [n for n in self.used if n > row], range(self.width)
        lines = (self.lines[self.ends[n - 1] : self.ends[n]] for n in used)
        try:
            table = pd.read_csv(
                io.BytesIO(b"".join(map(b"".join, lines))),
                sep=self.mark,
                names=columns,
                usecols=columns,
                index_col=False,
                # A space, stripped below, keeps an id such as NA from a gap.
                converters=dict.fromkeys({*columns} - numeric, " ".__add__),
                na_values=NO_NUMBER,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            raise InputError(
                f"{self.path}, row {used[-1]}: a quote is never closed."
            ) from error
        plain = table.select_dtypes("number")
        values = plain.to_numpy(float)  # one block, however many columns
        numbers = pd.DataFrame(values, columns=plain.columns)
        numbers = numbers.loc[:, ~np.isinf(values).any(0)]
        text = stripped(table.drop(columns=numbers.columns))
        table = pd.concat([numbers, text], axis=1)[columns].set_axis(used)
        return table.reindex(range(row + 1, len(self.ends)))


def _width(cells: dict[int, int]) -> tuple[int, int]:
    """How many cells most rows have, and the first row that is no title."""
    counts, opening = Counter(reversed(cells.values())), cells[min(cells)]
    width = max(counts, key=lambda w: (counts[w], -abs(w - opening)))
    return width, next(n for n in cells if cells[n] >= min(2, width - 1))


def _has_row_names(rows: list[list[str]], quoted: bool) -> bool:
    """R gives them no heading, which leaves its header a cell short."""
    header, *body = rows
    names, number = {row[0] for row in body}, re.compile(NUMBER).fullmatch
    if not 1 < len(names) == len(body):
        return False
    if len(header) == 1:  # or else it is a title
        return quoted and bool(number(body[0][-1]))
    counted = names == {str(n + 1) for n in range(len(body))}
    words = not any(map(number, names))
    return quoted or ((counted or words) and not number(header[-1]))
