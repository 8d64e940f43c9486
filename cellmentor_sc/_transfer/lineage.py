"""The broad lineage of a cell or of a type, from well-known markers: a second opinion that needs no reference.

The table is model-labelled. It has human symbols; a mouse gene has the same in title case, unless it is listed too.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .._nmf.normalisation import TOTAL, row_totals, take_genes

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
}
LINEAGES = tuple(_MARKERS)
_TABLE = [(gene, lineage) for lineage, genes in enumerate(_MARKERS.values()) for gene in genes.split()]
_ROWS = {name: row for row, (gene, _) in enumerate(_TABLE) for name in (gene, gene.upper(), gene.capitalize())}
# Every spelling of every marker, to be looked for among the genes of a matrix.
MARKER_NAMES = np.array(list(_ROWS), dtype=object)

# One marker may be ambient RNA, and two leave no way to tell.
_FEWEST_MARKERS = 3
# In logs of counts per 10,000: the score from which a lineage is there, and the share of it that a rival may have.
_PRESENT, _RIVAL = 0.5, 0.5


class LineageScorer:
    """Scores rows on some genes. `positions` has each gene's place in `MARKER_NAMES`, or -1."""

    def __init__(self, positions: np.ndarray) -> None:
        self.genes = positions >= 0
        lineages = np.array([_TABLE[_ROWS[name]][1] for name in MARKER_NAMES[positions[self.genes]]], dtype=int)
        self._columns = [np.flatnonzero(lineages == lineage) for lineage in range(len(LINEAGES))]
        self.is_measured = np.array([len(columns) >= _FEWEST_MARKERS for columns in self._columns])

    def of_cells(self, linear: sparse.csr_matrix) -> np.ndarray:
        """Return cells x lineages, from linear values on all the genes."""
        scales = TOTAL / np.maximum(row_totals(linear), 1e-30)
        return self._scores(np.log1p(take_genes(linear, self.genes).toarray() * scales[:, None]))

    def of_types(self, means: np.ndarray) -> np.ndarray:
        """Return types x lineages, from the mean logs of counts per 10,000 on all the genes."""
        return self._scores(means[:, self.genes])

    def _scores(self, logs: np.ndarray) -> np.ndarray:
        """Average the higher half of each lineage's markers, without the highest. An unmeasured lineage scores 0."""
        scores = np.zeros((len(logs), len(LINEAGES)), dtype=np.float32)
        for lineage in np.flatnonzero(self.is_measured):
            ordered = np.sort(logs[:, self._columns[lineage]], axis=1)
            scores[:, lineage] = ordered[:, (ordered.shape[1] - 1) // 2 : -1].mean(axis=1)
        return scores


def lineage_calls(scores: np.ndarray) -> np.ndarray:
    """Return each row's position in `LINEAGES`, or -1 if none is there beyond doubt."""
    second, first = np.sort(scores, axis=1)[:, -2:].T
    return np.where((first >= _PRESENT) & (second <= _RIVAL * first), scores.argmax(axis=1), -1)


def are_of_other_lineages(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Mark the pairs of rows in which each leads in a lineage that the other lacks. The two may broadcast."""
    return _leads_alone(scores, others) & _leads_alone(others, scores)


def _leads_alone(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    scores, others = np.broadcast_arrays(scores, others)
    theirs = np.take_along_axis(others, scores.argmax(axis=-1)[..., None], axis=-1)[..., 0]
    return np.asarray(
        (scores.max(axis=-1) >= _PRESENT) & (theirs <= _RIVAL * np.minimum(others.max(axis=-1), _PRESENT))
    )
