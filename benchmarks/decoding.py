"""Time Viterbi decoding of 30 s of frames, and write the problem out."""

import json
import sys

import numpy as np
from measure import time_steps

from mvtut.speech.hmm import STATES, Decoder, states_of, viterbi
from mvtut.speech.phones import PHONES


def main(problem: str) -> None:
    rng = np.random.default_rng(0)
    said = [rng.choice(PHONES, 2000).tolist()]
    start, moves = Decoder.fit(said, [states_of(said[0])]).graph()
    scores = 3 * rng.standard_normal((3000, STATES), np.float32)
    path = viterbi(start, moves, scores)
    np.savez(problem, start=start, moves=moves, scores=scores, path=path)
    print(json.dumps(time_steps(lambda: viterbi(start, moves, scores))))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
