"""The page of a report, and `write_report`."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from os import PathLike
from platform import python_version

import pandas as pd
from anndata import AnnData

from .._arguments import shared_parameters
from .._data import entries, slots
from .._data.access import in_memory
from .._store.drafts import destination, draft_of
from ..datasets._models import AnyModel, find_model
from .findings import Findings, projection_key, read_findings

ENDINGS = (".html", ".htm")

_LIBRARIES = ("cellmentor_sc", "anndata", "numpy", "scipy", "numba")


@shared_parameters
def write_report(
    query: AnnData, model: AnyModel, path: str | PathLike[str], *, key: str | None = None, n_jobs: int | None = None
) -> None:
    """Write one HTML file, which opens offline, for someone who is to judge a set of labels.

    It has any warnings, what was read, the types and their counts, the Unknown cells by reason and lineage, the genes
    for and against each label, and the model and versions. It holds no cell's values.

    Parameters
    ----------
    query
        Cells that :func:`~cellmentor_sc.tl.project` has labelled.
    model
        The model that labelled them, in any form that :func:`~cellmentor_sc.tl.project` takes.
    path
        The file to write or replace, which ends in `.html`.
    {key, n_jobs}
    """
    target, key = destination(path, *ENDINGS), projection_key(query, key)
    own = entries.stored_keys(model, entries.MODEL) if isinstance(model, AnnData) else []
    model_id = in_memory(query.uns[slots.projection(key)]["model_id"])
    name = next((name for name in own if in_memory(model.uns[name]["id"]) == model_id), None)  # type: ignore[union-attr]
    page = render(read_findings(query, find_model(model, name), key, n_jobs))
    with draft_of(target) as draft:
        draft.write_text(page, encoding="utf-8")


def render(findings: Findings, source: str = "", warnings: Sequence[str] = ()) -> str:
    """Return the HTML. `source` names the query, and `warnings` are those that the projection has not recorded."""
    import jinja2

    tally, record = findings.tally, findings.record
    is_unknown = tally.index.get_level_values("label") == slots.UNKNOWN
    types = tally[~is_unknown].groupby("label").sum().sort_values("cells", ascending=False, kind="stable")
    unknown = tally.loc[is_unknown, "cells"].droplevel("label").unstack("reason", fill_value=0)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"count": "{:,.0f}".format, "share": _share, "code": lambda text: text.split("`")}
    template = environment.from_string((files(__package__) / "page.html").read_text(encoding="utf-8"))
    return template.render(
        source=source,
        n_cells=tally["cells"].sum(),
        n_unknown=unknown.to_numpy().sum(),
        warnings=list(dict.fromkeys([*record.get("warnings", ()), *warnings])),
        has_transcript="notes" in record,
        notes=list(record.get("notes", ())),
        types=list(types.itertuples()),
        absent=list(pd.Index(record["classes"]).difference(types.index, sort=False)),
        unknown=unknown.loc[unknown.sum(axis=1).sort_values(ascending=False, kind="stable").index],
        findings=findings,
        versions={"Python": python_version(), **{name: version(name) for name in _LIBRARIES}},
    )


def _share(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
