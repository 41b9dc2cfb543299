import ast

import pytest

from helpers import ROOT

FOLDERS = ["datamodules", "zoo", "benchmarks", "recipes"]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_from_those_before_it(folder):
    reached = set()
    for path in (ROOT / folder).rglob("*.py"):
        package = ["forgeryzoo", *path.relative_to(ROOT).parts[:-1]]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                base = package[: len(package) + 1 - node.level] if node.level else []
                names = [[*base, *filter(None, (node.module or "").split(".")), alias.name] for alias in node.names]
                reached |= {name[1] for name in names if name[0] == "forgeryzoo"}
    assert reached == set(FOLDERS[: FOLDERS.index(folder) + 1])
