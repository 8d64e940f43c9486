"""The command that both accuracy benchmarks share: run methods on cases, keep the scores, and print them."""

import logging
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

import pandas as pd
from _methods import OURS, PEERS, prepared_for_peers
from _scores import TITLES, Task, score

# Named sets of cases, which may overlap. Each case is a function that loads it.
Suites: TypeAlias = Mapping[str, Mapping[str, Callable[[], Task]]]

METHODS = OURS | PEERS
COLUMNS = ["case", "method", "seed", "score", "value"]


def main(suites: Suites, *, option: str, default: list[str], description: str) -> None:
    arguments = _parse(suites, option, default, description)
    logging.disable(logging.INFO)
    loaders = {case: load for suite in suites.values() for case, load in suite.items()}
    methods = _expanded(arguments.methods, {"ours": OURS, "peers": PEERS})
    path = arguments.results
    results = pd.read_csv(path) if path and path.exists() else pd.DataFrame(columns=COLUMNS)

    for case in _expanded(arguments.cases, suites) if methods else []:
        for method, rows in _run(loaders[case](), methods, arguments.seeds, arguments.peer_seeds):
            print(f"{case}: {method}", file=sys.stderr)
            others = results[(results["case"] != case) | (results["method"] != method)]
            rows = rows.assign(case=case, method=method)[COLUMNS]
            results = pd.concat([others, rows]) if len(others) else rows
            if path:
                results.to_csv(path, index=False, float_format="%.5f")
    print(*_tables(results, suites), sep="\n\n")


def _parse(suites: Suites, option: str, default: list[str], description: str) -> Namespace:
    parser = ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument(
        option,
        dest="cases",
        nargs="+",
        default=default,
        choices=[*suites, *(case for suite in suites.values() for case in suite)],
        metavar="NAME",
        help=f"sets or single cases, among %(choices)s (default: {' '.join(default)})",
    )
    parser.add_argument(
        "--methods",
        nargs="*",
        default=["ours", "peers"],
        choices=["ours", "peers", *METHODS],
        metavar="NAME",
        help="among %(choices)s (default: all). With no name, only print the results file",
    )
    parser.add_argument("--seeds", type=int, default=3, help="runs of CellMentor (default: %(default)s)")
    parser.add_argument("--peer-seeds", type=int, default=1, help="runs of each peer (default: %(default)s)")
    parser.add_argument("--results", type=Path, metavar="FILE.csv", help="add or replace rows here, and print all")
    return parser.parse_args()


def _expanded(names: Iterable[str], groups: Mapping[str, Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(member for name in names for member in groups.get(name, [name])))


def _run(task: Task, methods: list[str], seeds: int, peer_seeds: int) -> Iterator[tuple[str, pd.DataFrame]]:
    for_peers = cache(partial(prepared_for_peers, task.reference, task.query))
    for method in methods:
        cells, n_seeds = (for_peers(), peer_seeds) if method in PEERS else ((task.reference, task.query), seeds)
        rows = [(seed, *scored) for seed in range(n_seeds) for scored in score(METHODS[method](*cells, seed), task)]
        yield method, pd.DataFrame(rows, columns=["seed", "score", "value"])


def _tables(results: pd.DataFrame, suites: Suites) -> Iterator[str]:
    """Yield Markdown: for each score, a table of methods by sets of cases, and then by single cases."""
    seeds = results.groupby("method")["seed"].nunique()
    yield "Most seeds: " + ", ".join(f"{method} {seeds[method]}" for method in METHODS if method in seeds) + "."
    for name, title in TITLES.items():
        rows = results[(results["score"] == name) & results["case"].isin(_expanded(suites, suites))]
        if len(rows):
            yield f"## {title}"
            yield _table(rows, suites)


def _table(rows: pd.DataFrame, suites: Suites) -> str:
    table = rows.pivot_table("value", "case", "method").filter(list(METHODS), axis=1)
    parts = {suite: table.filter(list(cases), axis=0) for suite, cases in suites.items()}
    # A method's mean over fewer cases could not be compared with the others'.
    means = {f"**{suite} ({len(part)})**": part.mean(skipna=False) for suite, part in parts.items() if len(part)}
    table = pd.concat([pd.DataFrame(means).T, table.filter(_expanded(suites, suites), axis=0)])
    return table.astype(object).where(table.notna(), None).to_markdown(floatfmt=".3f", missingval="not run")
