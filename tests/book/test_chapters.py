"""Each chapter runs through papermill, and must reach its key figures."""

import build_book
import jupytext
import pytest
from build_book import CHAPTERS, execute, solutions
from nbformat.v4 import new_code_cell, new_notebook

# Wide enough for stand-in data and other hardware, and too narrow for a
# lost log K, a wrong target or a biased gradient.
TOLERANCES = {
    "index": {},
    "multiview/elbo": {
        "ELBO_minus_closed_form": (-0.03, 0.03),
        "score_function_variance_ratio": (6, 8),
        "gap_after_training": (-0.005, 0.005),
        "correlated_gap": (0.62, 0.67),
        "rotated_gap": (-0.005, 0.005),
    },
    "multiview/importance": {
        "bound_minus_grid": (-0.02, 0.02),
        "gap_over_prediction": (0.8, 1.25),
        "ESS_over_prediction": (0.98, 1.02),
        "untrained_ESS": (1, 1.6),
        "trained_ESS": (10, 30),
        "resampled_gradient_error": (-0.035, 0.035),
    },
    "multiview/views": {
        "bound_minus_its_limit": (-0.02, 0.02),
        "gap_at_the_limit": (0.16, 0.19),
        "log_likelihood_error": (-0.02, 0.02),
        "gain_from_weighting_MNIST": (0.2, 1),
        "SVHN_to_MNIST_coherence": (0.55, 1),
    },
    "multiview/irrelevant": {
        "gap_minus_KL": (0, 0.1),
        "usual_slope": (0.45, 0.48),
        "robust_slope": (0.115, 0.145),
        "robust_gap_minus_least_squares": (-0.015, 0.015),
        "gain_from_noticing": (0.07, 0.14),
        "coverage_with_one_sample": (0.85, 0.89),
        "coverage_with_thirty": (0.95, 1),
    },
    "multiview/digits": {
        "robust_accuracy": (0.905, 1),
        "lead_over_CM1": (0.05, 0.2),
        "lead_over_CM2": (0.005, 0.1),
        "unaffected_accuracy": (0.95, 1),
        "SVHN_accuracy_after_collapse": (0, 0.3),
        "SVHN_accuracy_after_repair": (0.55, 1),
    },
    "multiview/seeing": {
        "product_error": (0, 1e-5),
        "accuracy_of_best": (0.96, 1),
        "mismatch_AUROC": (0.97, 1),
        "calibration_error": (0, 0.03),
    },
    "multiview/own-data": {
        "AUROC_on_the_dirty_rows": (0.97, 1),
        "estimated_contamination": (0.025, 0.09),
        "error_of_the_probability": (0, 0.04),
        "odd_view_named": (0.85, 1),
    },
    "energy/two-ways": {
        "gain_over_a_Gaussian": (0.4, 0.72),
        "shortfall_from_the_truth": (0, 0.3),
        "lead_on_missing_inputs": (0.2, 0.6),
    },
    "energy/covariances": {
        "cRBM_over_PPCA": (0.8, 0.95),
        "cRBM_over_Gaussian_RBM": (0.6, 1.1),
        "mcRBM_over_its_better_half": (0.2, 0.7),
    },
    "energy/mcrbm": {
        "free_energy_error": (0, 1e-10),
        "gradient_error": (0, 1e-10),
        "gates_off_at_high_contrast": (5, 7),
        "gates_off_when_normalised": (1, 1),
    },
    "energy/hmc": {
        "covariance_error": (0, 0.06),
        "HMC_over_random_walk": (3, 15),
        "acceptance_below_the_limit": (0.5, 1),
        "acceptance_above_the_limit": (0, 0.01),
        "conditional_variance": (0.036, 0.043),
    },
    "energy/learning": {
        "gradient_error": (0, 0.08),
        "shortfall_with_the_defaults": (0, 0.3),
        "shortfall_of_FPCD": (0, 0.25),
        "shortfall_with_a_fixed_step": (10, float("inf")),
        "AIS_minus_exact": (-0.04, 0.04),
    },
    "energy/patches": {
        "mcRBM_over_the_Gaussian": (15, 45),
        "mcRBM_over_the_Gaussian_RBM": (12, 40),
        "mcRBM_over_the_cRBM": (0.1, 4),
        "inpainting_error_over_the_Gaussians": (0.7, 1.15),
        "filters_energy_near_their_peak": (0.45, 1),
        "likeness_of_map_neighbours": (0.06, 1),
    },
    "energy/deep": {
        "bound_minus_one_layer_at_the_start": (-1e-3, 1e-3),
        "gain_of_the_bound": (0.03, 3),
        "class_share_gained_by_layer_2": (0.02, 0.5),
        "spread_of_plain_units": (0, 0.03),
        "spread_of_centred_units": (0.1, 0.5),
    },
    "energy/inpainting": {
        "solver_error": (0, 1e-10),
        "sample_covariance_error": (0, 0.02),
        "gain_of_the_correction": (0.3, 1.5),
    },
    "energy/recognition": {
        "plain_likeness_after_a_shift": (0, 0.4),
        "pooled_likeness_after_a_shift": (0.6, 1),
        "likeness_that_fill_in_restores": (0.1, 0.6),
    },
    "energy/tiles": {
        "tiling_error": (0, 1e-5),
        "blockiness_of_one_set": (1.6, 5),
        "blockiness_of_four_sets": (0.8, 1.3),
        "correlation_of_adjacent_gates": (0.6, 1),
        "network_over_biharmonic": (1, 4),
    },
    "energy/scenes": {
        "reach_of_stage_2": (30, 30),
        "kurtosis_of_a_Gaussian": (2.95, 3.05),
        "kurtosis_of_new_samples": (3.3, 20),
        "share_that_mind_noise": (0.95, 1),
        "share_that_prefer_blur": (0.95, 1),
    },
    "energy/speech": {
        "error_rate_of_the_network": (0, 0.48),
        "error_rate_of_the_GMM": (0, 0.5),
        "gain_from_the_HMM": (0.05, 1.5),
    },
    "tricks": {
        "saving_in_arithmetic": (2.5, 2.75),
        "variance_over_prediction": (0.92, 1.08),
        "gradient_error": (0, 1e-4),
        "variance_under_a_rough_force": (0.96, 1.04),
        "acceptance_under_a_rough_force": (0.3, 0.8),
    },
    "closing": {
        "identity_error": (0, 1e-4),
        "error_of_the_learnt_gradient": (0, 0.12),
        "weight_error_at_one_level": (0.2, 0.4),
        "weight_error_of_the_walk": (0, 0.06),
        "cluster_width_of_the_walk": (0.28, 0.34),
        "strays_drawn_at_once": (0.09, 0.16),
        "strays_drawn_in_turn": (0.004, 0.02),
    },
    "reference/performance": {},
    "reference/sources": {},
}

# Seven training photographs are too few for the mean units to pay off.
ON_STAND_INS = {
    "mcRBM_over_the_cRBM": (-3, 4),
    "filters_energy_near_their_peak": (0.4, 1),
}


@pytest.mark.parametrize("name", CHAPTERS)
def test_key_figures(name):
    outputs = [o for cell in execute(name).cells for o in cell.outputs]
    warnings = "".join(o.text for o in outputs if o.get("name") == "stderr")
    assert all("using a stand-in" in line for line in warnings.splitlines())
    figures = {}
    for output in outputs:
        figures |= output.get("metadata", {}).get("mvtut", {})
    assert figures.keys() == TOLERANCES[name].keys()
    limits = TOLERANCES[name] | (ON_STAND_INS if warnings else {})
    for key, value in figures.items():
        assert limits[key][0] <= value <= limits[key][1], key


@pytest.mark.parametrize("name", CHAPTERS)
def test_code_fits_the_page_and_solutions_check_themselves(name):
    chapter = jupytext.read(CHAPTERS[name])
    folded = solutions(chapter)
    code = [c.source for c in chapter.cells if c.cell_type == "code"] + folded
    assert not [x for x in "\n".join(code).splitlines() if len(x) > 79]
    assert len(folded) == CHAPTERS[name].read_text("utf-8").count("<details>")
    assert all("assert" in solution for solution in folded)


@pytest.mark.parametrize("name", [n for n in TOLERANCES if TOLERANCES[n]])
def test_a_chapter_has_all_of_its_parts(name):
    text = CHAPTERS[name].read_text("utf-8")
    for part in "slider(", "\n## Take-aways", "\n## Exercises":
        assert part in text
    assert len(solutions(jupytext.read(CHAPTERS[name]))) >= 2


def test_only_what_was_edited_runs_again(tmp_path, monkeypatch):
    front = CHAPTERS["index"].read_text("utf-8").split("# ")[0]
    pages, ran = {name: tmp_path / f"{name}.md" for name in "ab"}, []
    result = tmp_path / "results" / "b.json"
    result.parent.mkdir()

    def write(name, prose, code):
        pages[name].write_text(
            f"{front}{prose}\n```{{code-cell}}\n{code}\n```"
        )

    def run(code, _):
        ran.append(code[0])
        return new_notebook(cells=[new_code_cell(source) for source in code])

    def executed():
        ran.clear()
        for name in pages:
            execute(name)
        return ran

    monkeypatch.setattr(build_book, "CHAPTERS", pages)
    monkeypatch.setattr(build_book, "BUILD", tmp_path)
    monkeypatch.setattr(build_book, "_run", run)
    monkeypatch.setattr("mvtut.shipped.BOOK", tmp_path)
    write("a", "A.", "1")
    write("b", "B.", "'b.json'")
    assert len(executed()) == 2
    write("a", "Other words.", "1")
    assert executed() == []
    write("a", "Other words.", "2")
    assert executed() == ["2"]
    result.write_text("{}")
    assert executed() == ["'b.json'"]
