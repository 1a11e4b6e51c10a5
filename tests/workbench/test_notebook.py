import nbformat
from nbclient import NotebookClient

from tests.site import REPOSITORY

EXAMPLES = REPOSITORY / "examples"


def test_the_notebook_runs_and_shows_tables(tmp_path, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):  # not the developer's own profile or kernel
        monkeypatch.setenv(variable, str(tmp_path))
    notebook = nbformat.read(EXAMPLES / "mapping.ipynb", as_version=4)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": EXAMPLES}}).execute()
    read, mapped, causes, one, prices, cases, history, changes, tested = [
        cell.outputs[-1].data.get("text/html") or cell.outputs[-1].data["text/plain"]
        for cell in notebook.cells
        if cell.get("outputs")
    ]
    assert "500 rows" in read
    assert all(text in mapped for text in ("500 records mapped", "<table", "garden"))
    assert all(f"{group} is not in the table" in causes for group in (104, 105))
    assert all(text in one for text in ("Target", "Source", "Value", "is not in the table"))
    assert "gross" in prices
    assert "is not in the table" in cases
    assert all(status in history for status in ("succeeded", "clarification"))
    assert "article.category" in changes
    assert tested == "[True]"
