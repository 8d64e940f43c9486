"""Simulated cells with activities that cut across their types."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse


class Tissue:
    """Types that each differ in 15% of the genes, and two activities that each raise 100 genes about fourfold."""

    def __init__(self, seed: int, n_types: int = 6, n_genes: int = 2500) -> None:
        self.rng = rng = np.random.default_rng(seed)
        shape = n_types, n_genes
        self.means = rng.lognormal(0, 1.4, n_genes) * np.where(
            rng.random(shape) < 0.15, rng.lognormal(0, 1.3, shape), 1
        )
        self.shares = rng.dirichlet(np.full(n_types, 3))
        self.dispersions = rng.lognormal(np.log(0.3), 0.7, n_genes)
        self.log_folds = np.zeros((2, n_genes))
        # A gene that is hardly ever seen could show no activity.
        seen = np.flatnonzero(self.means.mean(axis=0) > np.median(self.means))
        for folds in self.log_folds:
            folds[rng.choice(seen, 100, replace=False)] = np.log(4) * rng.uniform(0.6, 1.4, 100)

    def activity(self, n_cells: int, share: float | np.ndarray = 0.3) -> np.ndarray:
        """Return cells x 2: a level from 0.3 to 1 in some cells, and 0 in the rest."""
        return self.rng.uniform(0.3, 1, (n_cells, 2)) * (self.rng.random((n_cells, 2)) < share)

    def cells(
        self,
        activity: np.ndarray,
        *,
        types: np.ndarray | None = None,
        depth: float | np.ndarray = 3000,
        is_dirty: bool = False,
    ) -> ad.AnnData:
        """Draw overdispersed counts at unequal depths. Dirty cells have ambient RNA, doublets and wrong labels."""
        rng, n_cells = self.rng, len(activity)
        types = rng.choice(len(self.means), n_cells, p=self.shares) if types is None else types
        rates = self.means[types] * np.exp(activity @ self.log_folds)
        rates /= rates.sum(axis=1, keepdims=True)
        if is_dirty:
            doublets = np.flatnonzero(rng.random(n_cells) < 0.05)
            rates[doublets] = (rates[doublets] + rates[rng.permutation(doublets)]) / 2
            rates += rng.beta(1.5, 13.5, (n_cells, 1)) * (rates.mean(axis=0) - rates)
            types = np.where(rng.random(n_cells) < 0.05, rng.permutation(types), types)
        rates *= (depth * rng.lognormal(0, 0.6, n_cells))[:, None]
        rates *= rng.gamma(1 / self.dispersions, self.dispersions, rates.shape)
        return ad.AnnData(
            sparse.csr_matrix(rng.poisson(rates), dtype=np.float32),
            obs=pd.DataFrame({"cell_type": types.astype(str)}).rename(index="cell{}".format),
            var=pd.DataFrame(index=[f"gene{number}" for number in range(rates.shape[1])]),
            obsm={"planted": activity},
            varm={"planted": self.log_folds.T},
        )
