"""Imports point one way, and importing the package is cheap."""

import ast
import os
import re
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import cellmentor_sc

PACKAGE = Path(cellmentor_sc.__file__).parent
METHODS = ["_clinical", "_tree", "_deconvolution", "_programs", "_transfer", "_nmf", "_cbioportal"]
# A part may import its own layer and those after it.
LAYERS = [
    {"__init__", "__main__"},
    {"_cli"},
    {"_report"},
    {"pl"},
    {"_widget"},
    {"_views"},
    {"tl", "pp", "get", "datasets", "_model_files"},
    *({method} for method in METHODS),
    {"_store"},
    {"_data"},
    {"_arguments", "_messages", "_runtime"},
]
ARRAYS_ONLY = tuple(f"cellmentor_sc._data.{name}" for name in ("classes", "csr", "missing", "privacy"))
DEPTHS = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}
FILES = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}


def imported_by(module):
    """Return the full name of all that a file imports, at its top or inside a function."""
    names = set()
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            names |= {f"{origin}.{alias.name}" for alias in node.names}
    return names


IMPORTS = {module: imported_by(module) for module in FILES}
PAIRS = [(module, name) for module, names in IMPORTS.items() for name in names]


def part(name):
    return name.split(".")[1]


def test_imports_point_one_way():
    inside = [(module, name) for module, name in PAIRS if name.startswith("cellmentor_sc.")]
    assert not [(module, name) for module, name in inside if DEPTHS[part(name)] < DEPTHS[part(module)]]


def test_the_public_folders_keep_their_private_modules():
    private = [(module, name) for module, name in PAIRS if re.match(r"cellmentor_sc\.(pp|tl|get)\._", name)]
    assert private
    assert not [(module, name) for module, name in private if part(module) != part(name)]


def test_no_files_import_each_other():
    graph = {
        module: {file for name in names for file in (name, name.rpartition(".")[0]) if file in FILES}
        for module, names in IMPORTS.items()
    }
    assert set(TopologicalSorter(graph).static_order()) == set(FILES)


def test_a_method_knows_anndata_and_its_format_at_one_edge():
    barred = re.compile(r"anndata|scanpy|matplotlib|cellmentor_sc\.(_data|_store|\w+\.adata)\b")
    inner = [(module, name) for module, name in PAIRS if part(module) in METHODS and ".adata" not in module]
    assert inner
    assert not [(module, name) for module, name in inner if barred.match(name) and not name.startswith(ARRAYS_ONLY)]


def test_no_star_and_nothing_private_from_scanpy_or_anndata():
    assert not [(module, name) for module, name in PAIRS if name.endswith("*")]
    assert not [(module, name) for module, name in PAIRS if name.startswith(("scanpy", "anndata")) and "._" in name]


def run_python(code, folder, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    result = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=folder, env=inherited | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_importing_compiles_nothing_and_loads_no_slow_library():
    code = """
import gc, sys
import cellmentor_sc

kernels = [item for item in gc.get_objects() if type(item).__name__ == "CPUDispatcher"]
kernels = [kernel for kernel in kernels if kernel.__module__.startswith("cellmentor_sc")]
print(len(kernels))
print([kernel for kernel in kernels if kernel.signatures])
print(sorted({"lifelines", "scanpy", "anywidget", "distributed"} & set(sys.modules)))
"""
    n_kernels, compiled, loaded = run_python(code, PACKAGE.parent)
    assert int(n_kernels) > 0
    assert (compiled, loaded) == ("[]", "[]")


def test_an_install_where_no_cache_can_be_written(tmp_path):
    """Permissions do not stop root, but nobody can make a folder where a file stands."""
    install = shutil.copytree(PACKAGE, tmp_path / "cellmentor_sc", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in {path.parent for path in install.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    code = """
import cellmentor_sc as cms

reference, _ = cms.datasets.pancreas()
cms.pp.marker_genes(reference, "cell_type")
print(cms.__file__)
print(reference.var["cellmentor_gene"]["INS"])
"""
    home = str(tmp_path / "home")
    assert run_python(code, tmp_path, HOME=home, XDG_CACHE_HOME=home) == [str(install / "__init__.py"), "True"]
    assert not list(tmp_path.rglob("*.nbi"))


def test_the_kernels_give_the_same_with_numba_switched_off():
    code = """
import cellmentor_sc as cms

cells = cms.datasets.pancreas()[1][:5].copy()
cms.tl.project(cells, cms.datasets.model("pancreas"))
print(*cells.obs["cellmentor_label"], sep=",")
print(*cells.obsm["X_cellmentor"].sum(axis=1))
"""
    plain, compiled = (run_python(code, PACKAGE.parent, NUMBA_DISABLE_JIT=off)[-2:] for off in "10")
    assert plain[0] == compiled[0]
    assert list(map(float, plain[1].split())) == pytest.approx(list(map(float, compiled[1].split())), rel=1e-3)
