"""`fit`, `check` and `inpaint`: the commands for a user's own files."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mvtut.commands.options import DeviceOption, SeedOption, require_apart
from mvtut.errors import InputError

Files = Annotated[
    list[Path], typer.Argument(help="A CSV, TSV, xlsx or .npy for each view.")
]
IdOption = Annotated[
    str | None,
    typer.Option("--id", help="The column to join on. Default: found."),
]


def fit(
    files: Files,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    labels: Annotated[
        Path | None, typer.Option(help="A file with a class for each item.")
    ] = None,
    id_column: IdOption = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
) -> None:
    """Learn how the rows of two or more files go together."""
    from mvtut import checkpoint
    from mvtut.experiments.own_files import fit_files

    require_apart(out, [*files, labels])
    if out.exists() and out.stat().st_size:
        try:
            checkpoint.load(out, "MultiViewVAE")
        except InputError as error:
            raise InputError(
                f"{out} exists and is not such a model. Write somewhere else."
            ) from error
    model, joined = fit_files(
        files,
        labels,
        id_column,
        device=device,
        random_state=seed,
        verbose=True,
    )
    model.save(out)
    how = (
        f"joined on '{joined.items.name}'"
        if joined.by_id
        else "paired by position"
    )
    print(
        f"Fitted {len(joined.items):,} items, {how}. About "
        f"{model.contamination_:.0%} of them look mismatched.\n"
        f"The model is in {out}; `mvtut check` lists the suspects."
    )


def check(
    model: Annotated[Path, typer.Argument(help="What `mvtut fit` wrote.")],
    files: Files,
    id_column: IdOption = None,
    rate: Annotated[
        float | None,
        typer.Option(help="The share of mismatches to expect, such as 0.3."),
    ] = None,
    figure: Annotated[
        Path | None, typer.Option(help="Draw the most suspect items to a PNG.")
    ] = None,
) -> None:
    """Print CSV: each item's probability that its rows do not match."""
    from mvtut.experiments import own_files
    from mvtut.multiview.estimator import MultiViewVAE

    if figure and figure.suffix.lower() != ".png":
        raise InputError(f"The figure {figure} must end in .png.")
    fitted = MultiViewVAE.load(model)
    if rate is not None:
        fitted.mismatch_rate = rate
    report, joined = own_files.check_files(fitted, files, id_column)
    sys.stdout.buffer.write(own_files.as_csv(report).encode())
    if figure:
        from mvtut.display.figures import png
        from mvtut.display.mismatch import suspect_figure
        from mvtut.files import write_atomically

        worst = own_files.suspects(fitted, joined, report)
        write_atomically(figure, png(suspect_figure(worst)))


def inpaint(
    image: Annotated[Path, typer.Argument(help="A PNG, JPEG or TIFF.")],
    mask: Annotated[
        str,
        typer.Option(
            help="eyes, mouth, nose, right, bottom, top or random; or a "
            "picture of the same size that is white where pixels are missing."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The PNG or TIFF to write.")],
    model: Annotated[
        str, typer.Option(help="faces, images, or a file from `mvtut run`.")
    ] = "faces",
) -> None:
    """Fill in part of a picture, and leave the rest as it is.

    The face model expects one upright face that fills the picture.
    """
    from mvtut.experiments.repair import open_model, repair_file

    require_apart(out, [image, mask, model])
    opened = open_model(model)
    count = repair_file(image, mask, out, opened)
    print(f"Filled in {count:,} pixels, and wrote {out}.\n{opened.ADVICE}")
