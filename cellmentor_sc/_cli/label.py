"""`cellmentor label`: learn the query from a sample, then label and write it part by part."""

import gzip
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from .._arguments import Matrix
from .._data import slots
from .._data.access import check_adata, commit
from .._data.entries import StoredModel
from .._messages import Transcript, transcribed
from .._report.findings import Findings, read_findings, tally
from .._report.page import ENDINGS, render
from .._runtime import R
from .._store.drafts import destination, draft_of
from .._transfer.adata.format import MODEL_FORMAT
from .._transfer.adata.project import QueryModel, projection_slots
from .inputs import StoredCells, is_anndata, is_large, read_whole

# Up to here the whole query is its own sample, and gets exactly the labels of `tl.project`.
MOST_ROWS_AS_ONE = 500_000

_VALUES_IN_THE_SAMPLE, _ROWS_IN_THE_SAMPLE = 2**25, (10_000, 100_000)
_KEY = slots.MODEL
# What a spreadsheet would run as a formula.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?$)[=+\-@\t\r]")


@dataclass(frozen=True)
class SampleResult:
    """What the sample has shown. `labels` are its own, if it was the whole query and nothing is left to do."""

    query_model: QueryModel
    slot: str
    messages: Transcript
    findings: Findings | None
    labels: pd.DataFrame | None
    parts: list[slice]


@dataclass(frozen=True)
class Job:
    """A query and how to label it. Its two steps run here, or on any worker that can read the file."""

    path: Path
    model: StoredModel
    matrix: Matrix
    batch_key: str | None
    adapt: bool
    n_jobs: int | None
    has_report: bool
    on_workers: bool

    @cached_property
    def stored(self) -> StoredCells:
        return StoredCells(self.path, {self.batch_key: "batch_key"} if self.batch_key else {}, self.matrix.layer)

    def learn(self) -> SampleResult:
        parts = []
        if not is_large(self.path) and not (self.on_workers and is_anndata(self.path)):
            cells = read_whole(self.path)
        elif self.stored.n_rows > MOST_ROWS_AS_ONE:
            fewest, most = _ROWS_IN_THE_SAMPLE
            cells = self.stored.sample(min(max(self.stored.rows_holding(_VALUES_IN_THE_SAMPLE), fewest), most))
            parts = self.stored.parts()
            if self.on_workers and self.stored.is_by_column:
                raise ValueError("Workers cannot read a CSC matrix in parts. Store it as CSR, or drop --scheduler.")
        else:
            cells = self.stored.on_disk()
            # A worker would have to read all of a CSC matrix for each part.
            parts = self.stored.parts() if self.on_workers and not self.stored.is_by_column else []
        check_adata(cells, "query")
        named = MODEL_FORMAT.decode(self.model.content)
        options: dict[str, Any] = {"matrix": self.matrix, "n_jobs": self.n_jobs}
        with transcribed(quiet=True) as messages:
            written, query_model = projection_slots(
                cells, named, _KEY, adapt=self.adapt, batch_key=self.batch_key, labels_only=True, **options
            )
        record = written["uns"][slots.projection(_KEY)]
        if parts and cells.n_obs < self.stored.n_rows:
            messages.notes.insert(
                0, f"These notes are on a sample of {cells.n_obs:,} of the {self.stored.n_rows:,} cells."
            )
            record["notes"] = messages.notes
        commit(cells, obs=written["obs"], obsm=written["obsm"], uns=written["uns"])
        findings = read_findings(cells, self.model, _KEY, self.n_jobs) if self.has_report else None
        labels = None if parts else _table(cells.obs, cells.obs_names)
        return SampleResult(query_model, record["params"]["matrix"], messages, findings, labels, parts)

    def label(self, sample: SampleResult, rows: slice) -> tuple[pd.DataFrame, list[str]]:
        cells = self.stored.read(rows, sample.slot)
        with transcribed(quiet=True) as messages:
            return _table(sample.query_model.label(cells, self.n_jobs), cells.obs_names), messages.warnings


def label(job: Job, out: Path, report: Path | None, scheduler: str | None, show: Callable[[Transcript], None]) -> None:
    """Write the table and the report, or neither. `show` gets the notes and warnings, and may raise."""
    with ExitStack() as stack:
        table = stack.enter_context(draft_of(_not_an_input(job, destination(out, ".csv", ".csv.gz"))))
        page = report and stack.enter_context(draft_of(_not_an_input(job, destination(report, *ENDINGS))))
        sample, parts = stack.enter_context(_on_cluster(job, scheduler)) if scheduler else _here(job)
        show(sample.messages)
        total: pd.DataFrame | None = None
        warnings = {_kind(warning): warning for warning in sample.messages.warnings}
        with (gzip.open if table.suffix.lower() == ".gz" else open)(table, "wt", encoding="utf-8", newline="") as file:
            for labels, messages in parts if sample.labels is None else [(sample.labels, [])]:
                new = {_kind(warning): warning for warning in messages if _kind(warning) not in warnings}
                show(Transcript(warnings=list(new.values())))
                warnings |= new
                _as_text(labels).to_csv(file, header=total is None, lineterminator="\n")
                total = tally(labels, _KEY) if total is None else total.add(tally(labels, _KEY), fill_value=0)
        if page and sample.findings and total is not None:
            page.write_text(
                render(replace(sample.findings, tally=total), job.path.name, [*warnings.values()]), encoding="utf-8"
            )


def _kind(warning: str) -> str:
    """Drop the numbers and names, in which each part would say the same again."""
    return re.sub(r"\d[\d,]*|'[^']*'", "", warning)


def _not_an_input(job: Job, target: Path) -> Path:
    if target.is_relative_to(job.path.resolve()) and (is_anndata(job.path) or target == job.path.resolve()):
        raise ValueError(f"{str(target)!r} is the query, or a part of it. Write to another place.")
    return target


def _here(job: Job) -> tuple[SampleResult, Iterator]:
    sample = job.learn()
    return sample, (job.label(sample, rows) for rows in sample.parts)


@contextmanager
def _on_cluster(job: Job, address: str) -> Iterator[tuple[SampleResult, Iterator]]:
    """Let the workers read and label. Only a few parts' labels are ever on their way."""
    from distributed import Client

    def in_order() -> Iterator:
        pending: deque = deque()
        for rows in sample.parts:
            pending.append(client.submit(_on_worker, Job.label, shared, learning, rows, pure=False))
            if len(pending) > 2 * n_threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)

    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(1)
        n_threads = sum(client.nthreads().values())
        # As a task, and unlike scattered data, the job is made again if its worker dies.
        shared = client.submit(replace, job, n_jobs=job.n_jobs or 1, pure=False)
        learning = client.submit(_on_worker, Job.learn, shared, pure=False)
        sample = learning.result()
        yield sample, in_order()


def _on_worker(step: Callable[..., R], job: Job, *arguments: object) -> R:
    return step(replace(job), *arguments)  # A copy, since one with an open file could not be sent on.


def _table(columns: Any, names: pd.Index) -> pd.DataFrame:
    order = dict.fromkeys([slots.label(_KEY), slots.confidence(_KEY), *slots.projection_columns(_KEY)])
    table = pd.DataFrame({name: pd.Series(columns[name]).array for name in order if name in columns})
    return table.set_axis(names.rename("cell"))


def _as_text(labels: pd.DataFrame) -> pd.DataFrame:
    """Round the numbers, and put an apostrophe before text that a spreadsheet would run."""

    def inert(text: str) -> str:
        return f"'{text}" if _FORMULA.match(text) else text

    texts = {
        str(name): values.map(inert, na_action="ignore") for name, values in labels.select_dtypes("category").items()
    }
    return labels.assign(**texts).round(4).rename(index=inert)
