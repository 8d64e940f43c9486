"""What the plot of given against projected labels shows."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd
from anndata import AnnData

from .._io import slots
from .._io.annotations import check_adata
from .._io.labels import read_labels
from .._io.projection import read_projection
from .._nmf.classes import Classes
from .._survival.wording import counted


@dataclass(frozen=True)
class ConfusionView:
    """Given labels x projected labels. The first `n_shared` of each are the same types, in the same order."""

    counts: pd.DataFrame
    n_shared: int
    n_foreign: int
    n_unlabelled: int

    @property
    def headline(self) -> str:
        """State the accuracy, and what became of the cells that it does not count."""
        shared, foreign = self.counts.iloc[: self.n_shared].to_numpy(), self.counts.iloc[self.n_shared :]
        lines = []
        if self.n_shared:
            lines.append(f"{shared.trace() / shared.sum():.1%} of {counted(shared.sum(), 'cell')} get their own label")
        if self.n_foreign:
            share = foreign[slots.UNKNOWN].sum() / self.n_foreign
            lines.append(f"Labels that the reference lacks: {counted(self.n_foreign, 'cell')}, {share:.0%} Unknown")
        if self.n_unlabelled:
            lines.append(f"Left out, with no given label: {counted(self.n_unlabelled, 'cell')}")
        return "\n".join(lines)


def confusion_view(query: AnnData, label_key: str, predicted_key: str | None, key: str | None) -> ConfusionView:
    """Count the cells of each pair of labels, which are matched by name."""
    check_adata(query, "query")
    projection = read_projection(query, key)
    given = read_labels(query, label_key)
    predicted = read_labels(query, predicted_key or slots.label(projection.key), "predicted_key")
    labelled = given.codes >= 0
    if not labelled.any():
        raise ValueError(f"No cell has a label in `obs[{label_key!r}]`. Pass a column of cell types as `label_key`.")
    columns = [*predicted.names, slots.UNKNOWN]
    table = Classes(given.codes[labelled], len(given.names)).table(
        Classes(predicted.codes[labelled] % len(columns), len(columns))
    )
    counts = pd.DataFrame(table, given.names, columns)

    types = dict.fromkeys([*projection.classes, *predicted.names])
    shared = [name for name in types if name in counts.index]
    foreign = [name for name in given.names if name not in types]
    others = [name for name in predicted.names if name not in counts.index and counts[name].any()]
    counts = counts.reindex(index=shared + foreign, columns=[*shared, *others, slots.UNKNOWN], fill_value=0)
    return ConfusionView(counts, len(shared), int(counts.loc[foreign].to_numpy().sum()), int((~labelled).sum()))
