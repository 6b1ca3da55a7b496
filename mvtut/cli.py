"""The `mvtut` command. Imports wait inside commands, so that help is quick."""

import logging
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from mvtut import __version__
from mvtut.errors import InputError, MvtutError, require_choice

app = typer.Typer(
    help=f"Generative models that survive bad input. Version {__version__}.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
experiments = typer.Typer(help="Run an experiment.", no_args_is_help=True)
app.add_typer(experiments, name="run")


class Scale(StrEnum):
    quick = "quick"
    laptop = "laptop"
    paper = "paper"


ScaleOption = Annotated[
    Scale,
    typer.Option(help="A minute or two, a coffee break, or a GPU's work."),
]
SeedOption = Annotated[int, typer.Option(help="Fixes all random choices.")]
DeviceOption = Annotated[
    str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")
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


@app.command()
def data(
    name: Annotated[
        str | None, typer.Argument(help="A data set to download.")
    ] = None,
) -> None:
    """List the data sets and where each comes from, or download one."""
    from mvtut.data.sources import SOURCES, fetch, folders, on_disk

    if name is not None:
        require_choice("data set", name.lower(), SOURCES)
        for path in fetch(SOURCES[name.lower()]):
            print(path)
        return
    for source in SOURCES.values():
        found = len(on_disk(source))
        print(
            f"{source.name} ({source.credit})\n"
            f"  on disk:  {found} of {len(source.files)} files, in "
            f"{' or '.join(map(str, folders(source)))}\n"
            f"  download: `mvtut data {source.name}`, from "
            f"{source.mirrors[0]}\n"
            f"  stand-in: {source.stand_in}"
        )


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

    changes: dict[str, Any] = {} if steps is None else {"steps": steps}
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
    outcome = run(settings, seed, device, out)
    figures = all_figures(outcome.results, mismatches(outcome))
    _report(out, outcome.results, summary(outcome.results), figures)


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

    changes = {} if steps is None else {"steps": steps}
    out = out or _folder("patches", scale, seed, steps=steps)
    outcome = run(settings_for(scale.value, **changes), seed, device, out)
    figures = all_figures(outcome.pictures)
    _report(out, outcome.results, summary(outcome.results), figures)


def _folder(experiment: str, scale: str, seed: int, **options: object) -> Path:
    given = "".join(f"-{k}={v}" for k, v in options.items() if v is not None)
    return Path("runs") / f"{experiment}-{scale}-{seed}{given}"


def _report(out: Path, results: dict, summary: str, figures: dict) -> None:
    from mvtut.display.results import save_figures

    print(summary)
    save_figures(out, results, figures)
    print(f"\nResults, figures and weights are in {out}")


def main() -> None:
    logging.basicConfig(format="%(message)s")
    try:
        app(prog_name="mvtut")
    except (MvtutError, OSError) as error:
        sys.exit(f"Error: {error}")
