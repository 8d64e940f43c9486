"""The broad lineage of a cell or of a type, from well-known markers: a second opinion that needs no reference.

The table is model-labelled. It has human symbols; a mouse gene has the same in title case, unless it is listed too.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._data.csr import Csr, csr_arrays, from_arrays, row_totals
from .._nmf.normalisation import TOTAL
from .._runtime import kernel

_MARKERS = {
    "T or NK": "CD3D CD3E CD3G CD2 TRAC TRBC2 CD247 LCK CD7 IL7R NKG7 GZMA CCL5 KLRD1 PRF1 CTSW GNLY SKAP1 CD96",
    "B": "CD79A CD79B MS4A1 CD19 BANK1 PAX5 VPREB3 IGHM IGKC MZB1 JCHAIN DERL3 POU2AF1 FCRLA TNFRSF17",
    "myeloid": "LYZ Lyz2 AIF1 CD68 CD14 CSF1R SPI1 LST1 C1QA C1QB C1QC FCGR2A CYBB MS4A6A ITGAX CTSS TYROBP FCER1G "
    "CSF3R S100A8 MPO",
    "mast": "TPSAB1 TPSB2 CPA3 MS4A2 HDC HPGDS GATA2 KIT CMA1 Mcpt8",
    "erythroid": "ALAS2 AHSP GYPA SLC4A1 KLF1 CA1 Car1 HEMGN RHAG ERMAP EPB42",
    "megakaryocyte": "PF4 PPBP GP9 ITGA2B TUBB1 GP1BA TREML1 MPIG6B CMTM5 CLEC1B",
    "endothelial": "PECAM1 CDH5 VWF CLDN5 FLT1 KDR ESAM EGFL7 EMCN RAMP2 PLVAP TIE1 ADGRL4 PTPRB CLEC14A ERG",
    "mesenchymal": "COL1A1 COL1A2 COL3A1 COL6A1 COL6A2 COL6A3 DCN LUM PDGFRB PCOLCE BGN ACTA2 TAGLN MYL9 TPM2 RGS5 "
    "NOTCH3 MYH11",
    "epithelial": "EPCAM KRT8 KRT18 KRT19 KRT7 KRT5 KRT14 KRT17 CDH1 CLDN3 CLDN4 CLDN7 ELF3 TACSTD2 SPINT2 DSP MUC1",
    "neuronal or endocrine": "SNAP25 SYT1 STMN2 RBFOX3 SYP NRXN3 MYT1L CELF4 GRIN1 CHGA CHGB SCG2 SCG5 PCSK2 PTPRN",
    "astrocyte": "AQP4 GFAP SLC1A2 SLC1A3 ALDH1L1 GJB6 AGT SLC4A4 FGFR3 ATP1B2 SLC6A11 NTSR2 GPR37L1",
    "oligodendrocyte": "PLP1 MBP MOG MAG MOBP CLDN11 SOX10 OLIG1 OLIG2 CNP ERMN UGT8 Ugt8a OPALIN",
    "striated muscle": "TTN ACTN2 TNNT2 TNNI3 MYH6 MYH7 MYL2 ACTC1 ACTA1 CKM TNNT3 MYH1 NEB TNNC1 MYBPC3",
    "melanocyte": "PMEL MLANA TYR TYRP1 DCT SLC45A2 SLC24A5 GPR143",
    # Also myeloid, and called so. Its own score tells whole blood from PBMCs.
    "granulocyte": "FCGR3B CXCR2 CXCR1 TNFRSF10C PROK2 KCNJ15 CMTM2 ADGRG3 MMP25 Ly6g Retnlg",
}
LINEAGES = tuple(_MARKERS)
_TABLE = [(gene, lineage) for lineage, genes in enumerate(_MARKERS.values()) for gene in genes.split()]
_ROWS = {name: row for row, (gene, _) in enumerate(_TABLE) for name in (gene, gene.upper(), gene.capitalize())}
# Every spelling of every marker, to be looked for among the genes of a matrix.
MARKER_NAMES = np.array(list(_ROWS), dtype=object)

# One marker may be ambient RNA, and two leave no way to tell.
_FEWEST_MARKERS = 3
# In logs of counts per 10,000: the score from which a lineage may be there, and that at which it is beyond doubt.
_TRACE, _STRONG = 0.25, 2.0
# Shares of the leading score: what a rival may have for a call, and what counts as none.
_RIVAL, _ABSENT = 0.5, 0.2


class LineageScorer:
    """Scores rows on some genes. `positions` has each gene's place in `MARKER_NAMES`, or -1."""

    def __init__(self, positions: np.ndarray) -> None:
        self.genes = positions >= 0
        self._lineages = np.array([_TABLE[row][1] for row in _ROWS.values()] + [-1], dtype=np.int8)[positions]
        self._sizes = np.bincount(self._lineages[self.genes], minlength=len(LINEAGES))
        self.is_measured = self._sizes >= _FEWEST_MARKERS

    def of_cells(self, linear: sparse.csr_matrix) -> np.ndarray:
        """Return cells x lineages, from linear values on all the genes."""
        return self._scores(linear, TOTAL / np.maximum(row_totals(linear), 1e-30))

    def of_types(self, means: np.ndarray) -> np.ndarray:
        """Return types x lineages, from the mean logs of counts per 10,000 on all the genes."""
        linear = sparse.csr_matrix(np.expm1(means[:, self.genes]), dtype=np.float32)
        linear = from_arrays((linear.indptr, np.flatnonzero(self.genes)[linear.indices], linear.data), len(self.genes))
        return self._scores(linear, np.ones(len(means)))

    def _scores(self, linear: sparse.csr_matrix, scales: np.ndarray) -> np.ndarray:
        """Average the higher half of each lineage's markers, without the highest. An unmeasured lineage scores 0."""
        n_used = self._sizes // 2 * self.is_measured
        highest = np.zeros((len(LINEAGES), n_used.max() + 2), dtype=np.float32)
        return _mean_logs(csr_arrays(linear), scales, self._lineages, n_used, highest)


@kernel
def _mean_logs(
    rows: Csr, scales: np.ndarray, lineages: np.ndarray, n_used: np.ndarray, highest: np.ndarray
) -> np.ndarray:
    pointers, columns, values = rows
    scores = np.zeros((len(scales), len(n_used)), dtype=np.float32)
    for row in range(len(scales)):
        highest.fill(0)
        for at in range(np.uint64(pointers[row]), np.uint64(pointers[row + 1])):
            lineage = lineages[np.uint32(columns[at])]
            if lineage >= 0:
                own, value = np.uint8(lineage), values[at]
                for rank in range(np.uint64(n_used[own] + 1)):
                    highest[own, rank], value = max(highest[own, rank], value), min(highest[own, rank], value)
        for column in range(len(n_used)):
            product = 1.0
            for rank in range(1, n_used[column] + 1 if highest[column, 1] else 0):
                product *= 1 + highest[column, rank] * scales[row]
            if product > 1:
                scores[row, column] = np.log(product) / n_used[column]
    return scores


def lineage_calls(scores: np.ndarray) -> np.ndarray:
    """Return each row's position in `LINEAGES`, or -1 if none leads clearly."""
    return _Leads.of(scores).calls


def vetoes(
    cells: np.ndarray, types: np.ndarray, own: np.ndarray, in_query: np.ndarray, in_model: np.ndarray
) -> np.ndarray:
    """Mark the cells that may not have their `own` type, by the scores of both and the lineages that each measures.

    A lineage that was not measured may be what a row is really of, unless another leads in it clearly.
    """
    cell, kind = _Leads.of(cells), _Leads.of(types)
    type_lacks = ((kind.calls >= 0) | (kind.highest >= _STRONG))[own] | ((cell.calls >= 0) & in_model[cell.best])
    cell_lacks = (cell.calls >= 0) | in_query[kind.best[own]]
    return np.asarray(type_lacks & cell_lacks & _are_crossed(cell, np.arange(len(own)), kind, own))


def are_of_other_lineages(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Mark rows x other rows: the pairs in which each leads in a lineage that the other lacks."""
    return _are_crossed(_Leads.of(scores), np.arange(len(scores))[:, None], _Leads.of(others), np.arange(len(others)))


class _Leads(NamedTuple):
    """Scores with granulocytes counted as myeloid, and each row's best lineage, its score, and its call."""

    scores: np.ndarray
    best: np.ndarray
    highest: np.ndarray
    calls: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray) -> _Leads:
        # With the long side last, numpy's maxima are many times faster.
        broad, myeloid = scores.T[:-1].copy(), LINEAGES.index("myeloid")
        broad[myeloid] = np.maximum(broad[myeloid], scores[:, -1])
        best, highest = broad.argmax(axis=0), broad.max(axis=0)
        is_clear = (highest >= _TRACE) & ((broad > _RIVAL * highest).sum(axis=0) == 1)
        return cls(broad.T, best, highest, np.where(is_clear, best, -1))


def _are_crossed(first: _Leads, rows: np.ndarray, second: _Leads, others: np.ndarray) -> np.ndarray:
    weaker = np.minimum(first.highest[rows], second.highest[others])
    crossed = np.maximum(first.scores[rows, second.best[others]], second.scores[others, first.best[rows]])
    return np.asarray((weaker >= _TRACE) & (crossed <= _ABSENT * weaker))
