"""The command's arguments, and how it speaks: notes on stdout, and warnings and one line of error on stderr."""

import argparse
import re
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn, get_args

from .. import tl
from .._arguments import Matrix, Values
from .._messages import Transcript, transcribed
from .._model_files import check_model_path, write_model
from ..datasets._models import find_model
from .demo import demonstrate
from .inputs import FORMS, StoredCells, is_large, read_whole
from .label import Job, label

_OPTIONS = {
    "batch_key": ("--batch", {"metavar": "COLUMN", "help": "the column with each cell's donor, protocol or study"}),
    "layer": ("--layer", {"help": "the layer to read in place of X"}),
    "use_raw": ("--use-raw", {"action": argparse.BooleanOptionalAction, "help": "whether to read raw in place of X"}),
    "gene_symbols": ("--gene-symbols", {"metavar": "COLUMN", "help": "the column of var with the gene names"}),
    "values": ("--values", {"choices": get_args(Values), "help": "the scale, if it is not to be judged by the values"}),
    "n_jobs": ("--jobs", {"type": int, "metavar": "N", "help": "the number of threads"}),
}
_FLAGS = {name: flag for name, (flag, _) in _OPTIONS.items()} | {"label_key": "--labels", "model": "--model"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See `{self.prog} --help`.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(arguments)
    try:
        # What other libraries warn of, such as repeated gene names, the package deals with and reports itself.
        with warnings.catch_warnings(action="ignore"):
            given.run(given)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        text = str(error.args[0]) if isinstance(error, KeyError) and error.args else str(error)
        _say("error", text if isinstance(error, ValueError | LookupError | OSError | TypeError) else repr(error))
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="cellmentor", description="Learn cell types from labelled cells, and label other cells.")
    parser.add_argument("--version", action="version", version=version("cellmentor_sc"))
    commands = parser.add_subparsers(required=True, title="commands")

    fit = commands.add_parser("fit", help="learn a model from labelled cells")
    fit.add_argument("cells", type=Path, metavar="REFERENCE", help="an h5ad or a zarr store")
    fit.add_argument(
        "--labels", required=True, action="append", metavar="COLUMN", help="the types; repeat it from coarse to fine"
    )
    fit.add_argument("--out", required=True, type=Path, metavar="MODEL.h5", help="the model file to write")
    fit.set_defaults(run=_fit)

    labels = commands.add_parser("label", help="label cells by a model")
    labels.add_argument("cells", type=Path, metavar="QUERY", help=FORMS)
    labels.add_argument("--model", required=True, help="a model file, or a ready model: blood or pancreas")
    labels.add_argument("--out", required=True, type=Path, metavar="LABELS.csv", help="the table to write")
    labels.add_argument("--report", type=Path, metavar="REPORT.html", help="a page to judge the labels by")
    labels.add_argument("--no-adapt", dest="adapt", action="store_false", help="judge each cell alone")
    labels.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler, whose workers can read QUERY")
    labels.set_defaults(run=_label)

    for command in (fit, labels):
        for name, (flag, settings) in _OPTIONS.items():
            command.add_argument(flag, dest=name, **settings)  # type: ignore[arg-type]
        command.add_argument("--strict", action="store_true", help="fail on a warning, and write nothing")

    demo = commands.add_parser("demo", help="label real pancreas cells and save a figure, offline")
    demo.add_argument("--output", type=Path, default="cellmentor_pancreas.png", help="default: %(default)s")
    demo.set_defaults(run=lambda given: demonstrate(given.output))
    return parser


def _fit(given: argparse.Namespace) -> None:
    check_model_path(given.out)
    columns = dict.fromkeys(given.labels, "label_key") | ({given.batch_key: "batch_key"} if given.batch_key else {})
    cells = (
        StoredCells(given.cells, columns, given.layer).on_disk() if is_large(given.cells) else read_whole(given.cells)
    )
    with transcribed(quiet=True) as messages:
        options = {name: getattr(given, name) for name in _OPTIONS}
        tl.cellmentor(cells, given.labels if len(given.labels) > 1 else given.labels[0], **options)
    _show(messages, strict=given.strict)
    with transcribed(quiet=True):
        write_model(cells, given.out, key="cellmentor")
    print(f"Wrote {given.out}")


def _label(given: argparse.Namespace) -> None:
    matrix = Matrix(given.layer, given.use_raw, given.gene_symbols, given.values)
    settings = given.batch_key, given.adapt, given.n_jobs, given.report is not None, given.scheduler is not None
    if any(path and path.resolve() == Path(given.model).resolve() for path in (given.out, given.report)):
        raise ValueError(f"{given.model!r} is the model. Write to another place.")
    job = Job(given.cells.absolute(), find_model(given.model), matrix, *settings)
    label(job, given.out, given.report, given.scheduler, lambda messages: _show(messages, strict=given.strict))
    print(f"Wrote {' and '.join(map(str, filter(None, [given.out, given.report])))}")


def _show(messages: Transcript, *, strict: bool) -> None:
    for note in messages.notes:
        print(_in_flags(note), flush=True)
    if strict and messages.warnings:
        raise ValueError(f"{' '.join(messages.warnings)} With --strict, that is an error, and nothing was written.")
    for warning in messages.warnings:
        _say("warning", warning)


def _say(kind: str, text: str) -> None:
    print(f"cellmentor: {kind}: {_in_flags(text)}", file=sys.stderr)


def _in_flags(text: str) -> str:
    """Put a message on one line, with the command's options in place of Python's keywords."""
    keyword = rf"`({'|'.join(_FLAGS)})(?:=([^`]*))?`"
    text = text.replace("`use_raw=True`", "`--use-raw`").replace("`use_raw=False`", "`--no-use-raw`")
    return " ".join(re.sub(keyword, lambda found: f"`{_FLAGS[found[1]]} {found[2] or ''}".strip() + "`", text).split())
