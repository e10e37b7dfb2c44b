import ast
from itertools import pairwise
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "src" / "opsmith"


def test_every_field_with_a_docstring_is_in_the_reference(site_folder):
    """Sphinx drops them silently if the class sets `__module__`, because it then reads another file."""
    trees = [ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")]
    fields = [
        f"{owner.name}.{field.target.id}"
        for tree in trees
        for owner in ast.walk(tree)
        if isinstance(owner, ast.ClassDef)
        for field, docstring in pairwise(owner.body)
        if isinstance(field, ast.AnnAssign) and isinstance(docstring, ast.Expr)
    ]
    reference = (site_folder / "docs/reference/python_api.html").read_text()
    assert "Node.consumers" in fields
    assert [field for field in fields if f'.{field}"' not in reference] == []
