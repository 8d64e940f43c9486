"""`write_report`."""

from __future__ import annotations

from os import PathLike

from anndata import AnnData

from .._data import entries, slots
from .._data.access import in_memory
from .._docs import shared_parameters
from .._store.drafts import destination, draft_of
from ..datasets._lookup import AnyModel, find_model
from .findings import projection_key, read_findings
from .page import ENDINGS, render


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
    {key}
    {n_jobs}
    """
    target, key = destination(path, *ENDINGS), projection_key(query, key)
    own = entries.stored_keys(model, entries.MODEL) if isinstance(model, AnnData) else []
    model_id = in_memory(query.uns[slots.projection(key)]["model_id"])
    name = next((name for name in own if in_memory(model.uns[name]["id"]) == model_id), None)  # type: ignore[union-attr]
    page = render(read_findings(query, find_model(model, name), key, n_jobs))
    with draft_of(target) as draft:
        draft.write_text(page, encoding="utf-8")
