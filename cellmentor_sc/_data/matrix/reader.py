"""What every call decides of a matrix: which slot to read, whether its rows are sound, and what its values are."""

from dataclasses import replace

import numpy as np
from anndata import AnnData

from ..._arguments import AnyValues, Matrix, Values
from ..._messages import counted, inform, quoted, warn
from ..access import in_memory
from ..obs import Labels
from ..samples import BALANCED
from .columns import Columns
from .gene_names import are_row_numbers
from .row_statistics import HIGH_FOR_A_LOG, RowStatistics
from .scale import (
    CENTRED_ABOVE,
    LOG_SCALES,
    LOGS,
    SCALED_ABOVE,
    Scale,
    are_counts,
    comes_from_counts,
    detect_scale,
    logs_among_linear,
    rows_by_scale,
)
from .source import Source, resolve_source

_CHOICES = "`values='linear'` (counts, CPM, TPM), or `'log'`, `'log2'` or `'log10'` (after log1p)"
_WORDS = {"linear": "linear values", "log": "natural logs", "log2": "log2 values", "log10": "log10 values"}


def choose_source(adata: AnnData, wanted: np.ndarray | None, asked: Matrix, like: AnyValues | None = None) -> Source:
    """Return the matrix that was asked for. Unasked, that is `raw` if `X` is scaled or has fewer of the genes.

    `wanted` is `None` for all genes. `like` is the kind of values that `raw` must hold, if not any but scaled ones.
    """
    source = resolve_source(adata, asked)
    if asked.layer is not None or asked.use_raw is not None or adata.raw is None:
        return source
    raw = resolve_source(adata, replace(asked, use_raw=True))
    n_here, n_raw = source.n_found(wanted), raw.n_found(wanted)
    if like != "scaled" and _is_scaled(source, wanted, like):
        return replace(raw, reason="`X` is scaled")
    if n_raw > n_here and not are_row_numbers(raw.genes) and _holds(raw, wanted, like):
        return replace(raw, reason=f"`X` has only {n_here:,} of them")
    return source


def first_guess(adata: AnnData, columns: Columns) -> AnyValues:
    """Say what the first rows seem to hold."""
    statistics = RowStatistics.of(columns.positions >= 0, columns.source.first_rows)
    return (detect_scale(statistics, _recorded_log(adata)) or Scale("linear")).values


def check_rows(adata: AnnData, columns: Columns, statistics: RowStatistics, *, allow_missing: bool) -> None:
    """Refuse infinite values, and missing ones: any, or else those that make up most of a row."""
    where, is_infinite = f"`{columns.source.slot}`", statistics.n_infinite > 0
    if (is_broken := is_infinite | ((statistics.n_missing > 0) & (not allow_missing))).any():
        advice = "If it is the log of 0, use `log1p` instead." if is_infinite.any() else "Drop or mend those rows."
        raise ValueError(f"{where} has NaN or infinite values in {_rows(adata, is_broken)}. {advice}")
    n_known = statistics.n_columns - statistics.n_missing
    if (is_empty := n_known < max(n_known.max() if len(n_known) > 1 else statistics.n_columns, 2) / 2).any():
        raise ValueError(f"{where} is mostly NaN in {_rows(adata, is_empty)}. Leave those rows out.")


def found_scale(
    adata: AnnData, columns: Columns, statistics: RowStatistics, stated: AnyValues | None, batches: Labels | None = None
) -> Scale | None:
    """Return what the values seem to be, unless the rows of one batch are on different scales."""
    found = detect_scale(statistics, _recorded_log(adata))
    if stated == "scaled" or (found and found.values == "scaled"):
        return found
    if not (scales := _mixed_scales(statistics, found, stated)):
        return found
    if batches is None:
        parts = ", and ".join(f"{name} values in {_rows(adata, rows)}" for name, rows in scales.items())
        raise ValueError(
            f"`{columns.source.slot}` has {parts}. Bring all rows to one scale before you join them, "
            "or pass their study as `batch_key=`, if this call reads cells and has it."
        )
    return _scale_by_batch(adata, columns, statistics, stated, batches)


def _mixed_scales(statistics: RowStatistics, found: Scale | None, stated: AnyValues | None) -> dict[str, np.ndarray]:
    if (scales := rows_by_scale(statistics)) or stated == "linear" or not found:
        return scales
    if found.values in LOGS:
        is_log = ~statistics.is_beyond_log
        is_mixed = not stated and not is_log.all()
    else:
        is_log = logs_among_linear(statistics)
        is_mixed = bool(is_log.any())
    return {"counts or other linear": ~is_log, "log": is_log} if is_mixed else {}


def _scale_by_batch(
    adata: AnnData, columns: Columns, statistics: RowStatistics, stated: AnyValues | None, batches: Labels
) -> Scale:
    """Judge each batch alone. A base that was stated is that of the logs whose counts do not show through."""
    scales, recorded = [], stated if stated in LOGS else _recorded_log(adata)
    for name, rows in zip(batches.names, batches.classes.members(), strict=True):
        own = statistics[rows]
        found = detect_scale(own, recorded)
        if not found or found.values == "scaled" or _mixed_scales(own, found, None):
            raise ValueError(
                f"The rows of `{columns.source.slot}` are on different scales, and those of the batch {name!r} are on "
                "no one scale that can be told. Bring all rows to one scale before you join them."
            )
        scales.append(found)
    kinds = np.array([scale.values for scale in scales])
    inform(
        "Each batch is read on its own scale: "
        + "; ".join(f"{_WORDS[kind]} in {quoted(batches.names[kinds == kind])}" for kind in np.unique(kinds))
        + "."
    )
    return Scale(
        recorded if recorded in kinds else scales[int(np.argmin(kinds == "linear"))].values,
        is_assumed=stated is None and any(scale.is_assumed for scale in scales),
        is_counts=all(scale.is_counts for scale in scales),
        is_stated=stated == recorded,
        by_row=np.array([LOG_SCALES[scale.values] for scale in scales])[batches.codes],
    )


def stated_scale(stated: AnyValues, found: Scale | None) -> Scale:
    return Scale(stated, is_counts=are_counts(found, stated), is_stated=True)


def check_linear(
    adata: AnnData, columns: Columns, statistics: RowStatistics, values: AnyValues, found: Scale | None
) -> None:
    """Refuse values that have no linear form. Warn of odd ones, and of counts that show through on another scale."""
    source, is_centred = columns.source, statistics.n_negative > 1 + CENTRED_ABOVE * statistics.n_values
    if statistics.negative_share > SCALED_ABOVE or is_centred.any():
        rows = _rows(adata, is_centred if is_centred.any() else statistics.n_negative > 0)
        raise ValueError(
            f"`{source.slot}` has negative values in {rows}, as after `sc.pp.scale`. {_unscale(adata, source)}"
        )
    if values in LOGS and statistics.is_beyond_log.any():
        raise ValueError(
            f"`values={values!r}`, but `{source.slot}` reaches {statistics.maxima.max():,.0f}, which no log value "
            "does. Pass `values='linear'`, or leave it out."
        )
    if found and found.is_counts and not found.is_assumed and values != found.values:
        warn(f"`{source.slot}` is read as `values={values!r}`, but looks like {found.values!r} values.")
    if statistics.n_negative.any():
        warn(
            f"`{source.slot}` has a few negative values, in {_rows(adata, statistics.n_negative > 0)}. They count as 0."
        )
    if values in LOGS and (is_odd := statistics.maxima > max(HIGH_FOR_A_LOG, 2 * np.median(statistics.maxima))).any():
        warn(f"`{source.slot}` holds logs, but a value is far too high for one in {_rows(adata, is_odd)}. Check those.")


def linear_scale(
    adata: AnnData, columns: Columns, statistics: RowStatistics, stated: Values | None, batches: Labels | None = None
) -> Scale:
    """Return the scale of values that are needed in linear form, all of them."""
    source = columns.source
    check_rows(adata, columns, statistics, allow_missing=False)
    if stated is None and statistics.negative_share <= SCALED_ABOVE and _is_scaled_without_centring(source, statistics):
        raise ValueError(
            f"`{source.slot}` holds no counts, and `var` has the 'mean' and 'std' that `sc.pp.scale` writes. "
            f"{_unscale(adata, source)} If it is not scaled, pass {_CHOICES}."
        )
    found = found_scale(adata, columns, statistics, stated, batches)
    if found and found.by_row is not None:
        check_linear(adata, columns, statistics, "linear", None)
        return found
    if (values := stated or (found.values if found else None)) is None:
        raise ValueError(f"The values in `{source.slot}` could be linear or logs. Say which: {_CHOICES}.")
    check_linear(adata, columns, statistics, values, found)
    return found if found and not stated else stated_scale(values, found)


def report(columns: Columns, scale: Scale, *more: str) -> None:
    """Say in one line what was read, and as what. `more` are further sentences."""
    source = columns.source
    noun = "feature" if source.slot.startswith(("obsm", f"layers[{BALANCED!r}]")) else "gene"
    line = f"Read {counted(int(np.count_nonzero(columns.copies)), noun)} from `{source.slot}`"
    line += f", since {source.reason}," if source.reason else ""
    line += f" as {_WORDS.get(scale.values, 'scaled values')}" if scale.by_row is None else " batch by batch"
    line += " (a guess: if it is wrong, pass `values=`)." if scale.is_assumed else "."
    if noun == "gene" and columns.n_renamed:
        line += f" Genes matched by an id or another symbol: {columns.n_renamed:,}."
    if columns.n_repeats:
        line += f" Columns merged into another with the same gene name: {columns.n_repeats:,}."
    inform(" ".join([line, *more]))


def _first_statistics(source: Source, wanted: np.ndarray | None) -> RowStatistics:
    is_used = source.genes != "" if wanted is None else source.positions(wanted) >= 0
    return RowStatistics.of(is_used | ~is_used.any(), source.first_rows)


def _is_scaled(source: Source, wanted: np.ndarray | None, like: AnyValues | None) -> bool:
    statistics = _first_statistics(source, wanted)
    if like is not None:
        return statistics.negative_share > CENTRED_ABOVE
    return statistics.negative_share > SCALED_ABOVE or _is_scaled_without_centring(source, statistics)


def _holds(source: Source, wanted: np.ndarray | None, like: AnyValues | None) -> bool:
    if like is None:
        return not _is_scaled(source, wanted, like)
    values = (detect_scale(_first_statistics(source, wanted)) or Scale("log")).values
    return values == like or {values, like} <= LOGS


def _is_scaled_without_centring(source: Source, statistics: RowStatistics) -> bool:
    """`sc.pp.scale(zero_center=False)` leaves no negative value, only its marks and values that are no counts."""
    return {"mean", "std"} <= set(source.var.columns) and not comes_from_counts(statistics)


def _recorded_log(adata: AnnData) -> Values:
    mark = in_memory(adata.uns.get("log1p"))
    base = mark.get("base") if isinstance(mark, dict) else None
    return "log2" if base == 2 else "log10" if base == 10 else "log"


def _rows(adata: AnnData, mask: np.ndarray) -> str:
    return f"{mask.sum():,} of {len(mask):,} rows (such as {adata.obs_names[mask.argmax()]!r})"


def _unscale(adata: AnnData, source: Source) -> str:
    raw = "empty" if adata.raw is None else "scaled" if source.slot == "raw" else "set (`use_raw=True`)"
    return (
        f"Counts, normalised counts or their logs are needed. `raw` is {raw}, and `layers` holds "
        f"{quoted(name for name in adata.layers if name)}. Choose unscaled values by `layer=`, "
        "or load the counts again."
    )
