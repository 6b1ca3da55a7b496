"""TIMIT's 61 phones, the 39 classes that they are scored as, and the score."""

from collections.abc import Iterable, Sequence

import numpy as np

_ALONE = [
    "ae",
    "aw",
    "ay",
    "b",
    "ch",
    "d",
    "dh",
    "dx",
    "eh",
    "ey",
    "f",
    "g",
    "iy",
    "jh",
    "k",
    "ow",
    "oy",
    "p",
    "r",
    "s",
    "t",
    "th",
    "uh",
    "v",
    "w",
    "y",
    "z",
]
# Each class, and the other phones that count as it. The glottal stop is not
# scored.
_MERGED = {
    "aa": "aa ao",
    "ah": "ah ax ax-h",
    "er": "er axr",
    "hh": "hh hv",
    "ih": "ih ix",
    "l": "l el",
    "m": "m em",
    "n": "n en nx",
    "ng": "ng eng",
    "sh": "sh zh",
    "uw": "uw ux",
    "sil": "bcl dcl gcl kcl pcl tcl epi pau h#",
    "": "q",
}
CLASS_OF = {phone: phone for phone in _ALONE} | {
    phone: name for name, phones in _MERGED.items() for phone in phones.split()
}
PHONES = sorted(CLASS_OF)


def fold(phones: Iterable[str]) -> list[str]:
    """
    >>> fold(["h#", "q", "ao", "zh"])
    ['sil', 'aa', 'sh']
    """
    return [CLASS_OF[phone] for phone in phones if CLASS_OF[phone]]


def edit_distance(truth: Sequence[str], guess: Sequence[str]) -> int:
    """The fewest substitutions, insertions and deletions between the two.

    >>> edit_distance("kitten", "sitting")
    3
    """
    said, steps = np.array(list(guess), str), np.arange(len(guess) + 1)
    costs = steps
    for phone in truth:
        matched = np.minimum(costs[1:] + 1, costs[:-1] + (said != phone))
        costs = np.append(costs[0] + 1, matched)
        costs = np.minimum.accumulate(costs - steps) + steps  # insertions
    return int(costs[-1])


def error_rate(
    truths: Iterable[Sequence[str]], guesses: Iterable[Sequence[str]]
) -> float:
    """Errors over phones, on the 39 classes, for all sentences together."""
    pairs = [(fold(t), fold(g)) for t, g in zip(truths, guesses, strict=True)]
    errors = sum(edit_distance(*pair) for pair in pairs)
    return errors / sum(len(truth) for truth, _ in pairs)
