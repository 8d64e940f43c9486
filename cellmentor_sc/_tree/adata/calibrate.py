"""Deciding how other rows get onto a tree's scale: as they are, by another log, by calibration, or not at all."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from ..calibration import misfit
from ..calibration.misfit import Misfit
from ..calibration.mix import FEWEST_TO_CALIBRATE, MARKERS, estimate_mix
from ..divider import Divider
from ..routing import margins_of, route
from ..rows import Rows
from ..scaling import LEVELS, LogChange, match_quantiles, quantiles
from .application import Calibration
from .format import FeatureSpace, StoredTree
from .reader import Reading
from .sample import BatchSample

ScalingName: TypeAlias = Literal["stored", "cohort", "same_mix"]

_BASES = {"log2": 2.0, "log": np.e, "log10": 10.0}
_PSEUDOCOUNTS = (1.0, 0.5, 0.25, 0.1, 0.01, 0.001)
_VALUES_TO_TRY_A_LOG = 2**18
_ROUNDING = 0.1
# A calibration itself moves about a tenth of the rows, from those near a line through a continuum.
_WITHIN_ITS_ERROR = 0.85
_FEWEST_KNOTS = 4
_MOST_ROWS_TO_FIT = 500
_FEATURES_OF_A_TRIAL = 2000
_NO_MIXTURE = (
    "This tree cannot estimate a mix of subtypes, since it was made on fewer than 40 rows or by version 0.1. "
    "An old tree learns to when you run the code of `cms.tl.tree_code`."
)


@dataclass(frozen=True)
class Decision:
    """A calibration, its kind, what to tell the user of it, and whether that is a warning."""

    calibration: Calibration
    scaling: ScalingName
    words: str
    is_doubtful: bool = False


class CannotTellError(ValueError):
    """Why some rows cannot be brought onto the tree's scale, as a sentence about them."""


def decide(
    sample: BatchSample, reading: Reading, content: StoredTree, stored: Calibration, scaling: ScalingName | None
) -> Decision:
    """Choose and fit the calibration of one batch. `stored` is what `as_stored` gave for it."""
    space, logs = content.space, stored.logs(sample.values.copy(), reading.to_logs)
    if scaling in {"cohort", "same_mix"}:
        return _calibrated(logs, content, stored, scaling)
    fault = _misfit(logs, reading, space, stored)
    if change := _other_log(logs, reading, space, stored, fits=fault is None):
        changed = replace(stored, log_change=change)
        if _misfit(logs, reading, space, changed) is None:
            return Decision(changed, "stored", _words_of(change, reading))
    if fault is None:
        return Decision(stored, "stored", "They are on the first cohort's scale.")
    if scaling == "stored":
        return Decision(stored, "stored", f"They were scaled as the first cohort was, although {fault.reason}.")
    why = f"They seem to be on another scale, since {fault.reason}."
    if not space.params.on_genes:
        raise CannotTellError(f"{why} Features other than genes are calibrated only if you ask for it.")
    try:
        decision = _calibrated(logs, content, stored, None)
    except CannotTellError as obstacle:
        if not fault.is_slight:
            raise CannotTellError(f"{why} {obstacle}") from None
        words = f"They were scaled as the first cohort was, although {fault.reason}. {obstacle}"
        return Decision(stored, "stored", words, is_doubtful=True)
    if fault.is_slight and _agreement(logs, content, stored, decision.calibration) >= _WITHIN_ITS_ERROR:
        words = f"They were scaled as the first cohort was: {fault.reason}, but calibrating would move few rows."
        return Decision(stored, "stored", words)
    return replace(decision, words=f"{why} {decision.words}")


def ways_out(space: FeatureSpace, n_rows: int, *, is_of_others: bool) -> str:
    """Name the arguments that would work where `decide` could not tell. The rows may be those of `calibrate_on`."""
    ways, can_calibrate = [], space.groups.knots.shape[1] >= _FEWEST_KNOTS
    if can_calibrate and n_rows >= FEWEST_TO_CALIBRATE:
        ways.append("`scaling='same_mix'` if you know that they have the first cohort's mix of subtypes")
    if can_calibrate and (space.mixture is not None or not ways):
        stated = "" if space.mixture is not None and space.params.on_genes else ", with `scaling='cohort'`"
        cohort = "a broader cohort" if is_of_others else "a broad cohort that was measured as they were"
        ways.insert(0, f"`calibrate_on=` {cohort}{stated}")
    ways.append("`scaling='stored'` if you know that the scale is the same")
    return f"Pass {', or '.join(ways)}."


def _agreement(logs: sparse.csr_matrix, content: StoredTree, *ways: Calibration) -> float:
    space, tree = content.space, content.tree
    margins = (margins_of(way.scaled(logs, space), way.measured, space.ppca) for way in ways)
    one, other = (route(tree, each, np.full(logs.shape[0], tree.root.id)) for each in margins)
    return float(np.mean(one == other))


def _misfit(logs: sparse.csr_matrix, reading: Reading, space: FeatureSpace, way: Calibration) -> Misfit | None:
    if way.log_change is None and reading.was_scaled_since(space):
        return Misfit("their values are centred and the first cohort's were not")
    rows = way.scaled(logs, space)
    fault = misfit.out_of_range(rows, way.measured, space.ppca)
    # In factors and in single cells, a shift is as likely a new type or state as a new platform.
    if fault or not space.params.on_genes or np.mean(space.groups.shares @ space.groups.detection) < 0.5:
        return fault
    if misfit.is_centred(logs, way.measured) and not misfit.repeats_cohort(rows, way.measured, space.ppca):
        return Misfit("each gene is centred on these very rows")
    return misfit.shifted(rows, way.measured, space.ppca, space.groups)


def _other_log(
    logs: sparse.csr_matrix, reading: Reading, space: FeatureSpace, stored: Calibration, *, fits: bool
) -> LogChange | None:
    """Find the log that brings the rows nearest to the first cohort, where its own or theirs is not known."""
    ours, theirs = space.params.values == "linear", reading.to_logs.goes_linear
    natural, any_log = [(np.e, 1.0)], list(itertools.product(_BASES.values(), _PSEUDOCOUNTS))
    any_base = [(base, 1.0) for base in _BASES.values()]
    if not space.params.on_genes or space.is_of_counts or (ours and theirs):
        return None
    if ours or theirs:
        pairs = itertools.product(natural if theirs else any_log, natural if ours else any_log)
    elif not fits and logs.shape[0] >= misfit.FEWEST_TO_COMPARE:
        pairs = itertools.product(any_base, any_base)
    else:
        return None
    some = logs[:: logs.nnz // _VALUES_TO_TRY_A_LOG + 1]

    def distance(change: LogChange) -> float:
        rows = replace(stored, log_change=change).scaled(some, space)
        centre = Rows.of_one_batch(sparse.csr_matrix((1, logs.shape[1])), rows.means(rows.everyone))
        return float(space.ppca.distances(centre, stored.measured)[0])

    # No log lies below that of its pseudocount, give or take some rounding.
    lowest = np.nanmin(some.data, initial=0) + _ROUNDING
    possible = (pair for pair in pairs if pair[0][0] ** lowest >= pair[0][1])
    best = min((LogChange(*np.transpose(pair)) for pair in possible), key=distance, default=None)
    return best if best and (np.ptp(best.bases) or np.ptp(best.pseudocounts)) else None


def _words_of(change: LogChange, reading: Reading) -> str:
    names = {base: name for name, base in _BASES.items()}
    theirs, ours = (
        f"{names[base]}(x + {count:g})" for base, count in zip(change.bases, change.pseudocounts, strict=True)
    )
    if reading.to_logs.goes_linear:
        return f"As {ours}, they are on the first cohort's scale."
    return f"Taken as {theirs} and turned into {ours}, they are on the first cohort's scale."


def _calibrated(
    logs: sparse.csr_matrix, content: StoredTree, stored: Calibration, scaling: ScalingName | None
) -> Decision:
    space, groups, measured = content.space, content.space.groups, stored.measured
    if logs.shape[0] < FEWEST_TO_CALIBRATE:
        raise CannotTellError(f"Calibration needs {FEWEST_TO_CALIBRATE} rows, and there are {logs.shape[0]}.")
    if groups.knots.shape[1] < _FEWEST_KNOTS:
        raise CannotTellError("The first cohort has too few rows to calibrate another to.")
    source = quantiles(logs)

    def decision(shares: np.ndarray, name: ScalingName, words: str) -> Decision:
        way = replace(stored, quantiles=match_quantiles(source, groups.quantiles(LEVELS, shares)))
        noisiness = float(np.median(space.ppca.distances(way.scaled(logs, space), measured)))
        return Decision(replace(way, noisiness=max(noisiness, 1.0)), name, f"Each gene was calibrated, {words}")

    mixture = space.mixture and space.mixture.keep(np.flatnonzero(measured[space.mixture.markers])[:MARKERS])
    assumed = "assuming the first cohort's mix of subtypes."
    if scaling == "same_mix":
        return decision(groups.shares, "same_mix", assumed)
    if mixture is None or len(mixture.markers) < 2:
        why = _NO_MIXTURE
        why = why if mixture is None else "They lack the genes that tell the first cohort's subtypes apart."
        if scaling is None or mixture is not None:
            raise CannotTellError(why)
        return replace(decision(groups.shares, "same_mix", f"{assumed} {why}"), is_doubtful=True)

    markers = logs[:, mixture.markers].toarray().astype(float)
    markers = np.where(np.isnan(markers), source[mixture.markers, len(LEVELS) // 2], markers)
    markers = markers[np.argsort(markers.sum(axis=1))][:: len(markers) // (_MOST_ROWS_TO_FIT + 1) + 1]
    estimate = estimate_mix(markers, mixture, groups, _trial(logs, source, content, measured))
    if estimate.doubt:
        raise CannotTellError(
            f"A shift of the platform cannot be told from a difference in biology here, as with one subtype alone: "
            f"{estimate.doubt}."
        )
    if estimate.shares is groups.shares:
        return decision(groups.shares, "cohort", "to the first cohort's mix of subtypes, which fits as well as any.")
    return decision(estimate.shares, "cohort", "to a mix of subtypes that was estimated from the data.")


def _trial(
    logs: sparse.csr_matrix, source: np.ndarray, content: StoredTree, measured: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a quick way from the shares of a mix to the rows' leaves, on the features that vary most together."""
    space = content.space
    strength = np.where(measured, np.sum(space.ppca.patterns**2, axis=1), -1)
    features = np.sort(np.argsort(-strength, kind="stable")[: min(_FEATURES_OF_A_TRIAL, measured.sum())])
    is_used, some, groups = np.isin(np.arange(len(measured)), features), logs[:, features], space.groups.keep(features)

    def leaves_of(shares: np.ndarray) -> np.ndarray:
        rows = match_quantiles(source[features], groups.quantiles(LEVELS, shares))(some, is_used[features])

        def margins(divider: Divider, members: np.ndarray) -> np.ndarray:
            weights, offset = divider.on_all_features(len(measured))
            return rows.project(members, space.ppca.without_missing(weights, is_used)[features]) - offset

        return route(content.tree, margins, np.full(logs.shape[0], content.tree.root.id))

    return leaves_of
