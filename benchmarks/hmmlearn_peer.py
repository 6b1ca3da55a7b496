"""Time hmmlearn's Viterbi decoder on the problem that decoding.py wrote."""

import json
import sys

import numpy as np
from hmmlearn.base import BaseHMM
from measure import time_steps
from numpy.typing import NDArray


class Scored(BaseHMM):
    def _compute_log_likelihood(self, X: NDArray) -> NDArray:
        return X


def main(problem: str) -> None:
    p = dict(np.load(problem))
    model, scores = Scored(len(p["moves"])), p["scores"].astype(float)
    model.startprob_, model.transmat_ = np.exp(p["start"]), np.exp(p["moves"])
    assert (model.predict(scores) == p["path"]).mean() > 0.99  # by rounding
    print(json.dumps(time_steps(lambda: model.predict(scores))))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
