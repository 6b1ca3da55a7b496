"""The front end, Viterbi and the error rate, against exact answers."""

import itertools

import numpy as np
import pytest
from scipy.stats import norm

from mvtut.speech import frontend
from mvtut.speech.hmm import (
    STATES,
    Decoder,
    even_alignment,
    realign,
    states_of,
    viterbi,
)
from mvtut.speech.mixtures import StateMixtures
from mvtut.speech.phones import PHONES, edit_distance, error_rate, fold


@pytest.mark.parametrize("seed", range(10))
def test_viterbi_against_enumeration(seed):
    rng = np.random.default_rng(seed)
    start, moves, scores = (rng.normal(size=s) for s in (3, (3, 3), (6, 3)))
    moves[rng.integers(3), rng.integers(3)] = -np.inf

    def total(path):
        steps = moves[path[:-1], path[1:]].sum()
        return start[path[0]] + steps + scores[range(6), path].sum()

    best = max(itertools.product(range(3), repeat=6), key=total)
    assert tuple(viterbi(start, moves, scores)) == best


@pytest.mark.parametrize(
    "truth, guess, errors",
    [("abc", "abc", 0), ("abc", "", 3), ("", "ab", 2), ("abc", "xxabc", 2),
     ("abcd", "acd", 1), ("abcd", "bcda", 2), ("intention", "execution", 5)],
)  # fmt: skip
def test_edit_distance_against_known_alignments(truth, guess, errors):
    assert edit_distance(truth, guess) == edit_distance(guess, truth) == errors


def test_the_error_rate_is_over_39_classes_and_all_phones():
    assert len(PHONES) == 61 and len(set(fold(PHONES))) == 39
    truths = [["h#", "ao", "q", "s", "pau"], ["m"]]
    assert error_rate(truths, [["epi", "aa", "z", "h#"], ["em", "n"]]) == 2 / 5


def test_decoding_and_alignment_recover_a_clear_sentence():
    phones = ["h#", "s", "s", "aa", "h#"]
    path = even_alignment(phones, 6 * np.arange(1, 6), np.arange(30) + 0.5)
    assert path.tolist() == states_of(phones).repeat(2).tolist()
    scores = 30.0 * np.eye(STATES)[path]
    decoder = Decoder.fit([phones], [path])
    np.testing.assert_allclose(np.exp(decoder.bigram).sum(1), 1)
    assert decoder.decode(scores) == list(
        zip(phones, range(0, 30, 6), strict=True)
    )
    assert (realign(phones, scores) == path).all()
    assert realign(phones, scores[:14]) is None


def test_the_bigram_settles_what_the_sound_leaves_open():
    heard = ["s", "iy"]
    decoder = Decoder.fit([heard] * 9 + [["m", "aa"]] * 30, [states_of(heard)])
    scores = 30.0 * np.eye(STATES)[states_of(heard)]
    scores += 30.0 * np.eye(STATES)[states_of(["s", "aa"])] * (scores == 0)
    assert [phone for phone, _ in decoder.decode(scores)] == heard


def test_mixtures_score_as_gaussians():
    x = np.random.default_rng(0).normal(
        [[0.0], [3.0]], [[1.0], [2.0]], (2, 9000)
    )
    model = StateMixtures(x.reshape(-1, 1), np.repeat([0, 1], 9000), 9000, 0)
    points = np.array([-1.0, 1.0, 2.0])
    scores = model(points[:, None])
    exact = norm(0, 1).logpdf(points) - norm(3, 2).logpdf(points)
    np.testing.assert_allclose(scores[:, 0] - scores[:, 1], exact, atol=0.08)


def test_a_tone_lands_in_its_filter_at_any_loudness():
    t = np.arange(16_000) / 16_000
    sound = np.sin(2 * np.pi * 1000 * t) * (t > 0.5) + 1e-3 * np.cos(
        t**2 * 2e4
    )
    bank = frontend.filter_bank(sound)
    assert bank.shape == (98, 40) and frontend.mfcc(bank).shape == (98, 39)
    assert abs(bank[-1, :39].argmax() - frontend.triangles()[32].argmax()) <= 1
    np.testing.assert_allclose(
        frontend.filter_bank(50 * sound), bank, atol=1e-4
    )
    assert np.isfinite(frontend.filter_bank(0 * sound)).all()
