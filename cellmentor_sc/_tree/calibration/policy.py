"""Deciding how other rows get onto a tree's scale: as they are, by another log, by calibration, or not at all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from ..divider import Divider
from ..routing import route
from ..rows import Rows
from ..scaling import LEVELS, LogChange, QuantileMap, Scaling, match_quantiles, quantiles
from ..tree import Tree
from .cohort import BASES, FEWEST_TO_COMPARE, MOST_FEATURES, FirstCohort, are_strangers, is_centred, other_log, shifted
from .mixture import estimate_mix, resembles, standardised

ScalingName: TypeAlias = Literal["stored", "cohort", "same_mix"]

_FEWEST_TO_CALIBRATE = 30
_FEWEST_KNOTS = 4
_MARKERS = 80
_UNLIKE = "Their genes do not vary together as the first cohort's do, as in another tissue or in one subtype alone."


@dataclass(frozen=True)
class Calibration:
    """The way of one batch from its stored values, normalised to any `total`, to the tree's scale.

    Without `quantiles`, it is scaled as the first cohort's `batch` was. `noisiness` widens the first cohort's range.
    """

    total: float | None
    measured: np.ndarray
    batch: int = -1
    log_change: LogChange | None = None
    quantiles: QuantileMap | None = None
    noisiness: float = 1.0

    def scaled(self, logs: sparse.csr_matrix, scaling: Scaling) -> Rows:
        if self.quantiles is not None:
            return self.quantiles(logs, self.measured)
        if self.log_change is not None:
            return self.log_change.scaled(logs, self.measured, scaling.of_batch(self.batch))
        return scaling.of_batch(self.batch)(logs, self.measured)


@dataclass(frozen=True)
class CohortFacts:
    """What is known of some rows besides their logs: what the user stated, and what reading them showed.

    `shares` are those of the groups, by a clinical column. `logs` is for `other_log`, if the log is open at all.
    """

    scaling: ScalingName | None
    shares: np.ndarray | None
    logs: tuple[bool, bool] | None
    on_genes: bool
    was_scaled_since: bool
    are_own_rows: bool


@dataclass(frozen=True)
class Decision:
    """A calibration, its kind, what to tell the user of it, and whether all its rows count as outside."""

    calibration: Calibration
    scaling: ScalingName
    words: str
    is_unlike: bool = False


class CannotTellError(ValueError):
    """Why some rows cannot be brought onto the tree's scale, in sentences about them."""


def decide(
    logs: sparse.csr_matrix, stored: Calibration, cohort: FirstCohort, tree: Tree, known: CohortFacts
) -> Decision:
    """Choose and fit the calibration of one batch, from a sample of it. `stored` treats it as the first cohort was."""
    if known.scaling in {"cohort", "same_mix"}:
        return _calibrated(logs, stored, cohort, tree, known)

    def as_they_are(way: Calibration, words: str) -> Decision:
        # Of more rows, `_misfit` has asked the same.
        if logs.shape[0] >= FEWEST_TO_COMPARE:
            return Decision(way, "stored", words)
        rows = way.scaled(logs, cohort.scaling)
        return Decision(way, "stored", words, are_strangers(rows, way.measured, cohort, 1, known.on_genes))

    fault = _misfit(logs, stored, cohort, known)
    is_open = fault or any(known.logs or ())
    if is_open and known.logs and (change := other_log(logs, stored.measured, cohort, stored.batch, known.logs)):
        changed = replace(stored, log_change=change)
        if _misfit(logs, changed, cohort, known) is None:
            pairs = zip(change.bases, change.pseudocounts, strict=True)
            theirs, ours = (f"{BASES[base]}(x + {count:g})" for base, count in pairs)
            how = "As" if known.logs[0] else f"Taken as {theirs} and turned into"
            return as_they_are(changed, f"{how} {ours}, they are on the first cohort's scale.")
    if fault is None:
        return as_they_are(stored, "They are on the first cohort's scale.")
    if known.scaling == "stored":
        words = f"They were scaled as the first cohort was, although {fault}."
        return Decision(stored, "stored", words, is_unlike=known.was_scaled_since)
    why = f"They seem to be on another scale, since {fault}."
    if not known.on_genes:
        raise CannotTellError(f"{why} Pass `scaling='stored'` to place them as they are, with those marked as outside.")
    try:
        decision = _calibrated(logs, stored, cohort, tree, known)
    except CannotTellError as obstacle:
        raise CannotTellError(f"{why} {obstacle}") from None
    return replace(decision, words=f"{why} {decision.words}")


def _misfit(logs: sparse.csr_matrix, way: Calibration, cohort: FirstCohort, known: CohortFacts) -> str | None:
    if way.log_change is None and known.was_scaled_since:
        return "their values are centred and the first cohort's were not"
    rows = way.scaled(logs, cohort.scaling)
    if (share := cohort.ppca.outside(rows, way.measured).mean()) > 0.5:
        return f"{share:.0%} of them lie outside the first cohort's range"
    # In factors and in single cells, a shift is as likely a new type or state as a new platform.
    if not known.on_genes or not cohort.groups.are_bulk or logs.shape[0] < FEWEST_TO_COMPARE:
        return None
    if not known.are_own_rows and is_centred(logs, way.measured):
        return "each gene is centred on these very rows"
    return shifted(rows, way.measured, cohort)


def _calibrated(
    logs: sparse.csr_matrix, stored: Calibration, cohort: FirstCohort, tree: Tree, known: CohortFacts
) -> Decision:
    groups, measured, is_unlike = cohort.groups, stored.measured, False
    if logs.shape[0] < _FEWEST_TO_CALIBRATE:
        raise CannotTellError(f"Calibration needs {_FEWEST_TO_CALIBRATE} rows, and there are {logs.shape[0]}.")
    if groups.knots.shape[1] < _FEWEST_KNOTS:
        raise CannotTellError("The first cohort has too few rows to calibrate another to.")
    source, is_same = quantiles(logs), known.scaling == "same_mix" or (known.scaling and cohort.mixture is None)
    shares, how = known.shares, "to the mix of subtypes that the clinical column implies"
    if is_same:
        shares, how = groups.shares, "assuming the first cohort's mix of subtypes"
        how += ", since this tree cannot estimate one" * (known.scaling == "cohort")

    mixture = cohort.mixture and cohort.mixture.keep(np.flatnonzero(measured[cohort.mixture.markers])[:_MARKERS])
    # Factors and shares come from one model, so with a stated mix there is no tissue left to check.
    if mixture is not None and len(mixture.markers) > 1 and (known.on_genes or not is_same):
        markers = logs[:, mixture.markers].toarray().astype(float)
        values = standardised(np.where(np.isnan(markers), source[mixture.markers, len(LEVELS) // 2], markers))
        moved = None
        if shares is None:
            shares, moved = estimate_mix(values, mixture, groups.shares, _trial(logs, source, cohort, tree, measured))
            how = "to a mix of subtypes that was estimated from the data"
        is_unlike = not resembles(values, mixture, shares, is_vouched_for=known.shares is not None)
        if is_unlike and not is_same:
            raise CannotTellError(_UNLIKE)
        if moved:
            raise CannotTellError(
                "A shift of the platform cannot be told from a difference in biology here, as with one subtype alone: "
                f"two mixes of subtypes fit them about equally, and give {moved:.0%} of them different leaves."
            )
    if shares is None:
        raise CannotTellError(
            "Their mix of subtypes cannot be estimated: they lack the genes that tell it, or the tree was made on "
            "fewer than 40 rows, or by version 0.1 (renew it by the code of `cms.tl.tree_code`)."
        )
    way = replace(stored, quantiles=match_quantiles(source, groups.quantiles(LEVELS, shares)))
    noisiness = float(np.median(cohort.ppca.distances(way.scaled(logs, cohort.scaling), measured)))
    words = f"Each gene was calibrated, {how}." + f" {_UNLIKE}" * is_unlike
    return Decision(replace(way, noisiness=max(noisiness, 1.0)), "same_mix" if is_same else "cohort", words, is_unlike)


def _trial(
    logs: sparse.csr_matrix, source: np.ndarray, cohort: FirstCohort, tree: Tree, measured: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a quick way from the shares of a mix to the rows' leaves, on the features that vary most together."""
    strength = np.where(measured, np.sum(cohort.ppca.patterns**2, axis=1), -1)
    features = np.sort(np.argsort(-strength, kind="stable")[: min(MOST_FEATURES, measured.sum())])
    is_used, some, groups = np.isin(np.arange(len(measured)), features), logs[:, features], cohort.groups.keep(features)

    def leaves_of(shares: np.ndarray) -> np.ndarray:
        rows = match_quantiles(source[features], groups.quantiles(LEVELS, shares))(some, is_used[features])

        def margins(divider: Divider, members: np.ndarray) -> np.ndarray:
            weights, offset = divider.on_all_features(len(measured))
            return rows.project(members, cohort.ppca.without_missing(weights, is_used)[features]) - offset

        return route(tree, margins, np.full(logs.shape[0], tree.root.id))

    return leaves_of
