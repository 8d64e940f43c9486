"""The page of a report."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from platform import python_version

import pandas as pd

from .._data import slots
from .findings import Findings

ENDINGS = (".html", ".htm")

_LIBRARIES = ("cellmentor_sc", "anndata", "numpy", "scipy", "numba")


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
