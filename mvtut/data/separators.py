"""Which mark separates the cells of a text file."""

import re

from mvtut.data.cells import NUMBER

MARKS = "\t;,|"  # a comma comes late, since it may be decimal


def separator(text: str) -> str:
    """Judged by the first 30 lines, outside their quotes.

    >>> separator("a;b\\n1,5;2"), separator("a,b\\n1,x;y\\n2,z;x")
    (';', ',')
    """
    lines = [x.strip(" ") for x in text[: 2**20].splitlines() if x][:30]
    bare = ["".join(line.split('"')[::2]) for line in lines]
    counts = {mark: [line.count(mark) for line in bare] for mark in MARKS}
    steady = [m for m in MARKS if len(set(counts[m])) == 1 and counts[m][0]]
    common = [m for m in MARKS if 2 * counts[m].count(0) < len(bare)]
    # One heading over 1,5 and 2,25 is one column.
    decimals = all(re.fullmatch(r"-?\d+(,\d+)?", x) for x in lines[1:])
    if decimals and any(counts[","]) and not counts[","][0]:
        return ";"
    if not common:
        return " " if lines and _spaced(lines[0], lines[-1]) else ","
    # A mark that the header lacks may only separate a list inside a cell.
    return (common if counts[common[0]][0] else steady + common)[0]


def _spaced(first: str, last: str) -> bool:
    """A label such as `Class 1` or `18 to 25` is one cell."""
    numbers = [bool(re.fullmatch(NUMBER, cell)) for cell in last.split()]
    alike = all(numbers) or len(first.split()) == len(numbers)
    return (sum(numbers) > 1 and alike) or '" ' in last
