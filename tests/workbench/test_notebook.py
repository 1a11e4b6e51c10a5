import nbformat
from nbclient import NotebookClient

from tests.site import REPOSITORY

EXAMPLES = REPOSITORY / "examples"


def test_the_notebook_runs_and_shows_tables(tmp_path, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):  # not the developer's own profile or kernel
        monkeypatch.setenv(variable, str(tmp_path))
    notebook = nbformat.read(EXAMPLES / "mapping.ipynb", as_version=4)
    NotebookClient(notebook, timeout=60, resources={"metadata": {"path": EXAMPLES}}).execute()
    mapped, document, faulty, stock, skipped = [
        cell.outputs[-1].data for cell in notebook.cells if cell.cell_type == "code"
    ]
    assert all(text in mapped["text/html"] for text in ("Target", "Source", "Value", "Error", "hex-key-set"))
    assert "Decimal('2.98')" in document["text/plain"]
    assert "999 is not in the table" in faulty["text/html"]
    assert (stock["text/plain"], skipped["text/plain"]) == ("{'article': 815, 'quantity': 10}", "['stock']")
