"""Cut the HGNC and MGI tables to the names that the package matches: `python scripts/cut_genes.py FOLDER`.

The folder has `genes_human.csv.gz` and `genes_mouse.csv.gz`.
"""

import sys
from pathlib import Path

import pandas as pd

TARGET = Path(__file__).parents[1] / "cellmentor_sc" / "datasets" / "data" / "genes.csv.gz"


def main(folder: Path) -> None:
    """Write a row for each gene, with only those ids and earlier symbols that can mean no other."""
    human, mouse = (pd.read_csv(folder / f"genes_{name}.csv.gz", dtype=str) for name in ("human", "mouse"))
    taken = {*human["symbol"], *mouse["symbol"]}
    mouse = mouse[mouse["ensembl_id"].notna() | mouse["entrez_id"].notna()].rename(columns={"alias_symbols": "earlier"})
    human = human.rename(columns={"prev_symbols": "earlier"})
    genes = pd.concat([human, mouse], ignore_index=True)
    earlier = genes["earlier"].str.split("|").explode().dropna()
    # MGI lists earlier symbols among its aliases. Those that are not spelled as mouse symbols name proteins.
    is_symbol = earlier.str.fullmatch(r"[A-Z][a-z0-9][\w.-]*|\d\w+Rik") & (earlier != earlier.str.upper())
    earlier = earlier[is_symbol | (earlier.index < len(human))]
    earlier = earlier[~earlier.isin(taken) & ~earlier.duplicated(keep=False) & ~earlier.str.isdecimal()]
    genes["earlier"] = earlier.groupby(level=0).agg("|".join)
    for column in ("ensembl_id", "entrez_id"):
        genes[column] = genes[column].mask(genes[column].duplicated(keep=False))
    kept = genes[["symbol", "ensembl_id", "entrez_id", "earlier"]]
    kept.to_csv(TARGET, index=False, compression={"method": "gzip", "mtime": 0})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
