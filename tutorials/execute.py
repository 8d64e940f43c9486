"""Run the tutorials and store their outputs in place: `python tutorials/execute.py [notebook ...]`."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

import cellmentor_sc

WIDGET = "application/vnd.jupyter.widget-view+json"


def execute(path):
    notebook = nbformat.read(path, as_version=4)
    # With no folder of installed kernels to search, "python3" is this very Python.
    kernels = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    environment = os.environ | {
        "PYTHONPATH": str(Path(cellmentor_sc.__file__).parents[1]),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    }
    client = NotebookClient(notebook, km=kernels, record_timing=False, store_widget_state=False, coalesce_streams=True)
    with TemporaryDirectory() as folder:
        client.execute(cwd=folder, env=environment, cleanup_kc=True)

    # Widgets, progress bars among them, show nothing without a kernel.
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if WIDGET not in output.get("data", {})]
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in sys.argv[1:] or sorted(Path(__file__).parent.glob("*.ipynb")):
        execute(path)
