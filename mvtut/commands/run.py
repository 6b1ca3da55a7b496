"""`mvtut run`: the experiments."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from mvtut.commands.options import DeviceOption, SeedOption
from mvtut.errors import InputError

experiments = typer.Typer(help="Run an experiment.", no_args_is_help=True)


class Scale(StrEnum):
    quick = "quick"
    laptop = "laptop"
    paper = "paper"


ScaleOption = Annotated[
    Scale,
    typer.Option(help="A few minutes, up to an hour, or a GPU's work."),
]
StepsOption = Annotated[
    int | None,
    typer.Option(help="Training steps for each model. Default: the scale's."),
]
OutOption = Annotated[
    Path | None,
    typer.Option(
        help="Folder for results, figures and weights; a run that it holds "
        "is resumed. Default: runs/EXPERIMENT-SCALE-SEED."
    ),
]


@experiments.command()
def digits(
    scale: ScaleOption = Scale.quick,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    out: OutOption = None,
    recipe: Annotated[
        str | None,
        typer.Option(help="short or paper. Default: that of the scale."),
    ] = None,
    steps: StepsOption = None,
    rate: Annotated[
        float | None,
        typer.Option(help="How often an affected digit is swapped (0.3)."),
    ] = None,
    transitions: Annotated[
        Path | None,
        typer.Option(help='JSON: 10x10 matrices under "mnist" and "svhn".'),
    ] = None,
) -> None:
    """Robust multi-view VAEs on mismatched MNIST-SVHN pairs (Table III)."""
    from mvtut.display.digits import all_figures, summary
    from mvtut.experiments import digit_settings
    from mvtut.experiments.digits import mismatches, run

    changes = _all_steps(steps)
    if rate is not None and transitions is not None:
        raise InputError("Give --rate or --transitions, not both.")
    if rate is not None:
        changes["transitions"] = digit_settings.swaps_at(rate)
    if transitions is not None:
        changes["transitions"] = digit_settings.read_transitions(transitions)
    settings = digit_settings.settings_for(scale.value, recipe, **changes)
    name = transitions and transitions.stem
    out = out or _folder(
        "digits",
        scale,
        seed,
        recipe=recipe,
        steps=steps,
        rate=rate,
        transitions=name,
    )

    def figures(outcome: Any) -> dict:
        return all_figures(outcome.results, mismatches(outcome))

    _conduct(run, settings, seed, device, out, summary, figures)


@experiments.command()
def patches(
    scale: ScaleOption = Scale.quick,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    out: OutOption = None,
    steps: StepsOption = None,
) -> None:
    """Gated MRFs on natural image patches: filters, samples, likelihood."""
    from mvtut.display.patches import all_figures, summary
    from mvtut.experiments.patch_settings import settings_for
    from mvtut.experiments.patches import run

    changes = _all_steps(steps)
    out = out or _folder("patches", scale, seed, steps=steps)
    settings = settings_for(scale.value, **changes)

    def figures(outcome: Any) -> dict:
        return all_figures(outcome.pictures)

    _conduct(run, settings, seed, device, out, summary, figures)


@experiments.command()
def faces(
    scale: ScaleOption = Scale.quick,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    out: OutOption = None,
    steps: StepsOption = None,
) -> None:
    """A deep gated MRF of faces: fill-in, and expressions under occlusion."""
    from mvtut.display.faces import all_figures, summary
    from mvtut.experiments.face_settings import settings_for
    from mvtut.experiments.faces import pictures, run

    changes = _all_steps(steps, "rbm_steps", "refiner_steps")
    out = out or _folder("faces", scale, seed, steps=steps)
    settings = settings_for(scale.value, **changes)

    def figures(outcome: Any) -> dict:
        return all_figures(outcome.results, pictures(outcome))

    _conduct(run, settings, seed, device, out, summary, figures)


@experiments.command()
def images(
    scale: ScaleOption = Scale.quick,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    out: OutOption = None,
    steps: StepsOption = None,
) -> None:
    """Whole images by tiled convolution: samples, scores and fill-in."""
    from mvtut.display.images import all_figures, summary
    from mvtut.experiments.image_settings import settings_for
    from mvtut.experiments.images import run

    changes = _all_steps(steps, "rbm_steps", "refiner_steps")
    out = out or _folder("images", scale, seed, steps=steps)
    settings = settings_for(scale.value, **changes)

    def figures(outcome: Any) -> dict:
        return all_figures(outcome.results, outcome.pictures)

    _conduct(run, settings, seed, device, out, summary, figures)


@experiments.command()
def speech(
    scale: ScaleOption = Scale.quick,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    out: OutOption = None,
    steps: StepsOption = None,
    test_set: Annotated[
        str | None,
        typer.Option(
            help="Of a licensed TIMIT: core, the default, or complete."
        ),
    ] = None,
) -> None:
    """Phone recognition on TIMIT, beside a GMM-HMM."""
    from mvtut.display.speech import spectrogram_figure, summary
    from mvtut.experiments.speech import run, transcribe
    from mvtut.experiments.speech_settings import settings_for

    changes = _all_steps(steps, "pretraining_steps")
    settings = settings_for(
        scale.value, test_set=test_set or "core", **changes
    )
    out = out or _folder("speech", scale, seed, steps=steps, test=test_set)

    def figures(outcome: Any) -> dict:
        return {"decoded": spectrogram_figure(*transcribe(outcome))}

    _conduct(run, settings, seed, device, out, summary, figures)


def _all_steps(steps: int | None, *others: str) -> dict[str, Any]:
    return {} if steps is None else dict.fromkeys(("steps", *others), steps)


def _folder(experiment: str, scale: str, seed: int, **options: object) -> Path:
    given = "".join(f"-{k}={v}" for k, v in options.items() if v is not None)
    return Path("runs") / f"{experiment}-{scale}-{seed}{given}"


def _conduct(
    run: Callable[..., Any],
    settings: object,
    seed: int,
    device: str,
    out: Path,
    summary: Callable[[Any], str],
    figures: Callable[[Any], dict],
) -> None:
    from mvtut.display.results import save_figures
    from mvtut.experiments.runs import lock
    from mvtut.processes import team

    with team(device) as own:
        outcome = run(settings, seed, own, out)
        print(summary(outcome.results))
        with lock(out):
            save_figures(out, outcome.results, figures(outcome))
        print(f"\nResults, figures and weights are in {out}")
