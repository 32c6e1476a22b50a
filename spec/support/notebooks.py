"""Executes notebooks with the installed kernel, each in an empty folder, and fails at the first error.

usage: notebooks.py [--save] NOTEBOOK...
"""

import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def without_progress_bars(outputs: list[nbformat.NotebookNode]) -> list[nbformat.NotebookNode]:
    """Also joins text that happened to arrive in pieces."""
    kept: list[nbformat.NotebookNode] = []
    for output in outputs:
        if "text" in output and kept and kept[-1].get("name") == output.name:
            kept[-1].text += output.text
        elif not output.get("text", "").startswith("\r"):
            kept.append(output)
    return kept


def execute(path: str, save: bool) -> None:
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(notebook, record_timing=False, resources={"metadata": {"path": folder}}).execute()
    pictures = 0
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = without_progress_bars(cell.outputs)
            pictures += sum("image/png" in output.get("data", {}) for output in cell.outputs)
    if save:
        nbformat.write(notebook, path)
    print(f"{Path(path).name}: {pictures} pictures")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        if argument != "--save":
            execute(argument, "--save" in sys.argv)
