"""Time Viterbi decoding of 30 s of frames, and write the problem out."""

import json
import sys

import numpy as np
from measure import time_steps

from mvtut.speech.hmm import STATES, viterbi


def main(problem: str) -> None:
    rng = np.random.default_rng(0)
    moves = rng.dirichlet(np.ones(STATES), STATES)
    scores = 3 * rng.standard_normal((3000, STATES), np.float32)
    logs = np.log(moves, dtype=np.float32)
    path = viterbi(logs[0], logs, scores)
    np.savez(problem, moves=moves, scores=scores, path=path)
    print(json.dumps(time_steps(lambda: viterbi(logs[0], logs, scores))))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
