"""The rules of the source tree that import-linter's layers do not hold."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import fdesl_tasks


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions, and those only for types, count too."""
    graph = grimp.build_graph("fdesl_tasks", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100


def test_no_class_name_is_used_twice():
    homes = defaultdict(list)
    for file in Path(fdesl_tasks.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(file)
    assert "Ledger" in homes
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
