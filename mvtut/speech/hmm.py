"""A hidden Markov model with three states in a row for each phone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mvtut.speech.phones import PHONES

PARTS = 3
STATES = PARTS * len(PHONES)  # phone p has the states 3p, 3p + 1 and 3p + 2


def viterbi(start: NDArray, moves: NDArray, scores: NDArray) -> NDArray:
    """The likeliest states, from logs: (S,), (S, S) from → to, and (T, S).

    >>> stay = np.log([[0.9, 0.1], [0.1, 0.9]])
    >>> viterbi(np.zeros(2), stay, np.eye(2)[[0, 0, 1, 0]]).tolist()
    [0, 0, 0, 0]
    """
    into = np.ascontiguousarray(moves.T)  # (to, from)
    # Most moves are impossible, so list the others, and each state's stay.
    to, origin = np.nonzero(np.isfinite(into) | np.eye(len(into), dtype=bool))
    logs, firsts = into[to, origin], np.unique(to, return_index=True)[1]
    best = [start + scores[0]]
    for frame in scores[1:]:
        options = best[-1].take(origin) + logs
        best.append(np.maximum.reduceat(options, firsts) + frame)
    path = [best.pop().argmax()]
    for before in reversed(best):
        path.append((before + into[path[-1]]).argmax())
    return np.array(path[::-1])


def states_of(phones: Sequence[str]) -> NDArray:
    first = PARTS * np.array([PHONES.index(phone) for phone in phones])
    return (first[:, None] + np.arange(PARTS)).flatten()


def even_alignment(
    phones: Sequence[str], ends: NDArray, times: NDArray
) -> NDArray:
    """The state at each time, if each phone is cut into equal thirds."""
    cuts = np.interp(
        np.arange(1, PARTS * len(ends) + 1) / PARTS,
        np.arange(len(ends) + 1),
        [0, *ends],
    )
    return states_of(phones)[
        np.searchsorted(cuts, times).clip(max=len(cuts) - 1)
    ]


def realign(phones: Sequence[str], scores: NDArray) -> NDArray | None:
    """The best path through just these phones, if there are frames enough."""
    chain = states_of(phones)
    if len(chain) > len(scores):
        return None
    n, own = len(chain), scores[:, chain]
    moves = np.where(np.eye(n) + np.eye(n, k=1), 0, -np.inf)
    own[-1, :-1] = -np.inf  # it must end in the last state
    return chain[viterbi(moves[:, 0], moves, own)]


@dataclass(frozen=True)
class Decoder:
    """What is known before any sound: durations, and the order of phones."""

    stay: NDArray  # (STATES,): the probability of another frame
    bigram: NDArray  # (phones, phones): log p(next | last)
    opening: NDArray  # (phones,): log p(first)
    weight: float = 1.0  # of the bigram against the sound
    penalty: float = 0.0  # in nats, for each new phone

    @classmethod
    def fit(
        cls, sentences: Sequence[Sequence[str]], alignments: Sequence[NDArray]
    ) -> Self:
        pairs = np.zeros((len(PHONES),) * 2)
        opening = np.full(len(PHONES), 0.01)
        for phones in sentences:
            index = [PHONES.index(phone) for phone in phones]
            opening[index[0]] += 1
            for pair in pairwise(index):
                pairs[pair] += 1
        # Pairs that were never seen get a share by how common the second is.
        common = pairs.sum(0) + 0.1
        pairs += 10 * common / common.sum()
        states = np.concatenate(alignments)
        stayed = np.bincount(states[1:][np.diff(states) == 0], None, STATES)
        return cls(
            (stayed + 1) / (np.bincount(states, None, STATES) + 2),
            np.log(pairs / pairs.sum(1, keepdims=True)),
            np.log(opening / opening.sum()),
        )

    def graph(self) -> tuple[NDArray, NDArray]:
        """The `start` and the `moves` of `viterbi`."""
        leave, states = np.log1p(-self.stay), np.arange(STATES)
        moves = np.full((STATES, STATES), -np.inf, np.float32)
        moves[states, states] = np.log(self.stay)
        inner = states[states % PARTS < PARTS - 1]
        moves[inner, inner + 1] = leave[inner]
        last = slice(PARTS - 1, None, PARTS)
        moves[last, ::PARTS] = (
            leave[last, None] + self.weight * self.bigram - self.penalty
        )
        start = np.full(STATES, -np.inf, np.float32)
        start[::PARTS] = self.weight * self.opening
        return start, moves

    def decode(self, scores: NDArray) -> list[tuple[str, int]]:
        """Each phone with its first frame, from log p(frame | state)."""
        path = viterbi(*self.graph(), scores.astype(np.float32))
        begins = (path % PARTS == 0) & (np.diff(path, prepend=-1) != 0)
        return [
            (PHONES[path[t] // PARTS], int(t)) for t in np.flatnonzero(begins)
        ]
