"""The `mvtut` command."""

import logging
import sys
from typing import Annotated

import typer

from mvtut import __version__
from mvtut.commands import chapters, own, run
from mvtut.errors import MvtutError, require_choice

app = typer.Typer(
    help=f"Generative models that survive bad input. Version {__version__}.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(run.experiments, name="run")
app.command()(own.fit)
app.command()(own.check)
app.command()(own.inpaint)
app.command()(chapters.chapters)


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
            f"  from:     {source.by_hand or source.mirrors[0]}\n"
            f"  stand-in: {source.stand_in}"
        )
    print("\n`mvtut data NAME` downloads a set that has an address.")


def main() -> None:
    logging.basicConfig(format="%(message)s")
    try:
        app(prog_name="mvtut")
    except (MvtutError, OSError) as error:
        sys.exit(f"Error: {error}")
    except SystemExit as end:
        if end.code == 130:  # which is all that Typer makes of Ctrl-C
            print(
                "Interrupted. Every file that was written is whole, and the "
                "same `mvtut run` goes on from its last checkpoint.",
                file=sys.stderr,
            )
        raise
