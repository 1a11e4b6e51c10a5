"""Finds the texts that need German. Run as a module, it lists those that lack it."""

import ast
import re

from babel.messages.extract import extract_from_dir

from tests.site import REPOSITORY
from waybill.console.language import catalogue

# All that these say reaches a page.
WHOLLY = [
    "delivery/*.py",
    "tasks/**/*.py",
    *(f"engine/{name}.py" for name in ("reconcile", "recovery", "reports", "run")),
    *(f"operations/{name}.py" for name in ("incidents", "key_check", "source_check", "status")),
    "connectors/service_layer/patching.py",
    *(f"connectors/files/{name}.py" for name in ("grouping", "tables", "values")),
    "state/list_ends.py",
]
# Elsewhere, what becomes the reason of a case does.
OF_A_CASE = {
    *("AwaitingApproval", "KeyAwaited", "MappingFailed", "NeedsReview"),
    *("RecordConflict", "RecordNotFound", "RecordRejected", "RowError"),
}


def page_texts():
    methods = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]
    found = extract_from_dir(REPOSITORY / "waybill/console", methods, {"**.html": {"silent": "false"}})
    texts = (message if isinstance(message, str) else tuple(message[:2]) for _, _, message, *_ in found)
    return [text for text in dict.fromkeys(texts) if all(text)]


def missing_page_texts():
    german = catalogue("de", "pages")
    return [text for text in page_texts() if not (text in german and all(strings(german[text].string)))]


def strings(value):
    return [value] if isinstance(value, str) else value


def source_texts(path, wholly):
    """Each string, with {} for what is put into it."""
    tree = ast.parse(path.read_text("utf-8"))
    calls = [
        node for node in ast.walk(tree) if isinstance(node, ast.Call) and ast.unparse(node.func) in OF_A_CASE
    ]
    pending = [tree] if wholly else [argument for call in calls for argument in call.args]
    while pending:
        match node := pending.pop():
            case ast.Expr(value=ast.Constant()):  # a docstring
                pass
            case ast.JoinedStr():
                yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
            case ast.Constant(value=str()):
                yield node.value
            case _:
                pending += ast.iter_child_nodes(node)


def missing_phrases():
    """Each text of which three words or more in a row are in no entry. Commands are not shown in a page."""
    known = "\n".join(entry.id for entry in catalogue("de", "phrases") if entry.string)
    wholly = {path for pattern in WHOLLY for path in REPOSITORY.glob(pattern)}
    others = {
        path for part in ("mapping", "planning", "connectors") for path in REPOSITORY.glob(f"{part}/**/*.py")
    }
    for path in sorted(wholly | {path for path in others if path.name != "feeds.py"}):  # those open no case
        for text in source_texts(path, path in wholly):
            pieces = [piece.strip(' ,.;:()"') for piece in re.split(r"\{\}|[;:.] | \(|\)", text)]
            prose = [one for one in pieces if len(re.findall(r"[a-z]+ ", one)) >= 2]
            if any(one not in known and not re.search("waybill |--", one) for one in prose):
                yield f"{path.relative_to(REPOSITORY)}: {text}"


if __name__ == "__main__":
    print(*missing_page_texts(), *missing_phrases(), sep="\n")
