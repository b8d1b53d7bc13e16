"""Rules about the source code itself."""

import ast
import graphlib
from collections import defaultdict
from functools import cache

import pytest

from support import REPOSITORY

LAYERS = ("acquisition", "challenge", "dataset", "baseline", "calibration", "core")


@cache
def modules():
    """Each file's syntax tree, by its module's name without "twinshot"."""
    found = {}
    for package in ("twinshot", *LAYERS):
        for path in (REPOSITORY / package).rglob("*.py"):
            parts = path.relative_to(REPOSITORY).with_suffix("").parts
            if not (parts[0] == "twinshot" and parts[1] in LAYERS):
                found[parts[package == "twinshot" :]] = ast.parse(path.read_text())
    return found


def imports(tree):
    """The modules that a file imports anywhere, or names in a registry."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("twinshot."):
            parts = tuple(node.module.split(".")[1:])
            yield from ((*parts, alias.name) if (*parts, alias.name) in modules() else parts for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")[1:]) for alias in node.names if alias.name.startswith("twinshot."))
        elif isinstance(node, ast.Constant) and str(node.value).startswith("twinshot.") and ":" in node.value:
            yield tuple(node.value.partition(":")[0].split(".")[1:])


def circle(edges):
    """A circle among the files and subfolders of any one folder, or `None`."""
    graph = defaultdict(set)
    for importer, imported in edges:
        depth = next((at for at, (a, b) in enumerate(zip(importer, imported, strict=False)) if a != b), None)
        if depth is not None:
            graph[importer[: depth + 1]].add(imported[: depth + 1])
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return [".".join(node) for node in error.args[1]]
    return None


def test_no_files_or_folders_import_each_other_in_a_circle():
    assert circle([(("a", "x", "one"), ("a", "y")), (("a", "y"), ("a", "x", "two"))])
    edges = [(name, imported) for name, tree in modules().items() for imported in imports(tree)]
    assert len(edges) > 1000
    assert circle(edges) is None


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down_only(layer):
    imported = {other[0] for name, tree in modules().items() if name[0] == layer for other in imports(tree)}
    assert imported <= set(LAYERS[LAYERS.index(layer) :])


def test_every_public_function_and_class_has_a_docstring():
    def undocumented(node, prefix):
        for child in node.body:
            if isinstance(child, ast.FunctionDef | ast.ClassDef) and not child.name.startswith("_"):
                is_variant = any(
                    "setter" in (text := ast.unparse(d)) or text == "overload" for d in child.decorator_list
                )
                if not ast.get_docstring(child) and not is_variant:
                    yield f"{prefix}.{child.name}"
                if isinstance(child, ast.ClassDef):
                    yield from undocumented(child, f"{prefix}.{child.name}")

    assert [found for name, tree in modules().items() for found in undocumented(tree, ".".join(name))] == []


def test_no_code_tests_the_name_of_a_degradation():
    def is_such_a_test(node):
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        has_name = any(isinstance(part, ast.Constant) and part.value for side in sides for part in ast.walk(side))
        return has_name and any(isinstance(side, ast.Attribute) and side.attr == "degradation" for side in sides)

    assert is_such_a_test(ast.parse("recipe.degradation in ('haze', 'blur')").body[0].value)
    assert [name for name, tree in modules().items() if any(map(is_such_a_test, ast.walk(tree)))] == []
