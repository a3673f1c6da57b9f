"""The commands and their options. Each imports its work when it runs, so that --help is instant."""

import secrets
from pathlib import Path
from typing import Annotated, Literal

import typer

from cultivars import __version__
from cultivars.cli.messages import reporting
from cultivars.exceptions import SpecificationError

MOST_STEPS, MOST_LAGS = 1000, 24

app = typer.Typer(
    help="Bayesian forecasts and robust regressions from a CSV, Excel or Parquet file.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

FILE_HELP = "A CSV, TSV, Excel or Parquet file with a row of column names."
MODEL_HELP = (
    "auto lets the data choose. Or fix the errors: conjugate (normal, and fastest), student (heavy "
    "tails), sv (stochastic volatility) or sv-t (both)."
)
Model = Literal["auto", "conjugate", "student", "sv", "sv-t"]
Example = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Bundled data in place of FILE: us_macro or nelson_plosser."),
]
Sheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="The sheet of a workbook that has several.")
]
Start = Annotated[
    str | None,
    typer.Option(metavar="DATE", help="The first date to use: 1990, 1990Q1, 1990-01, 1990-01-31."),
]
End = Annotated[str | None, typer.Option(metavar="DATE", help="The last date to use.")]
Seed = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="Gives the same result on every run.")
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A folder for the tables, the fit, a chart and a report."),
]


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"cultivars {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def forecast(
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help=FILE_HELP)] = None,
    example: Example = None,
    sheet: Sheet = None,
    columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="The series to use; by default, all.")
    ] = None,
    steps: Annotated[
        int, typer.Option(metavar="N", min=1, max=MOST_STEPS, help="Periods to forecast.")
    ] = 8,
    model: Annotated[Model, typer.Option(metavar="NAME", help=MODEL_HELP)] = "auto",
    lags: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=MOST_LAGS, help="By default, the data choose."),
    ] = None,
    backtest: Annotated[
        bool, typer.Option("--backtest", help="Score past forecasts against simple benchmarks.")
    ] = False,
    scenario: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A file of future values to take as given."),
    ] = None,
    start: Start = None,
    end: End = None,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """Forecast time series with a Bayesian VAR.

    The data choose the lags, the prior and the kind of errors. Try:

    \b
        cultivars forecast --example us_macro --out results
    """
    with reporting() as warnings:
        from cultivars.cli import forecasting
        from cultivars.cli.outputs import Destination, publish
        from cultivars.cli.source import Source

        source = Source(file, example, start, end, sheet)
        request = forecasting.Request(
            columns, steps, model, lags, scenario, backtest, _or_random(seed)
        )
        destination = Destination.checked(out, request.files, file)
        Destination.checked(out, request.files, scenario)
        publish(forecasting.run(source, request), destination, warnings)


@app.command()
def regress(
    file: Annotated[str | None, typer.Argument(metavar="FILE", help=FILE_HELP)] = None,
    formula: Annotated[
        str | None, typer.Argument(metavar="FORMULA", help='Such as "y ~ x1 + x2", in quotes.')
    ] = None,
    example: Example = None,
    sheet: Sheet = None,
    start: Start = None,
    end: End = None,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """Fit a regression that discounts outliers.

    The errors are Student-t, and the data choose how heavy their tails are. Try:

    \b
        cultivars regress --example us_macro "tbill_rate ~ inflation"
    """
    with reporting() as warnings:
        if formula is None and file and (example or "~" in file):
            file, formula = None, file
        if formula is None:
            raise SpecificationError('Give a formula, as in: cultivars regress data.csv "y ~ x"')

        from cultivars.cli import regressing
        from cultivars.cli.outputs import Destination, publish
        from cultivars.cli.source import Source

        source = Source(None if file is None else Path(file), example, start, end, sheet)
        destination = Destination.checked(out, regressing.FILES, source.file)
        publish(regressing.run(source, formula, _or_random(seed)), destination, warnings)


def _or_random(seed: int | None) -> int:
    """Every run has a seed, and prints it, so that any run can be repeated."""
    return secrets.randbelow(1_000_000) if seed is None else seed
