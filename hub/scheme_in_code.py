"""The image position scheme that the authors' own code uses. That code is parsed, and never run.

It sets `decoder_position_ids = torch.cat([X, report_position_ids], dim=1)`. An X that counts is `sequential`, and an
X that is the encoder's mask of ones is `shared`. The report's part counts under both, so it must be parsed.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

MAX_CODE_BYTES = 2**20
JOINS, COUNTS, FILLS = (
    {"cat", "concat", "concatenate", "hstack"},
    {"cumsum", "arange"},
    {"ones", "ones_like", "new_ones"},
)
DESCRIPTIONS = {"shape", "size", "device", "dtype"}  # of a tensor, which say nothing of its values
MASK = re.compile(r"mask|encoder_outputs")

Assignment = tuple[int, str, ast.expr]  # its line, its target's text and its value


def scheme_in_code(folder: Path) -> tuple[str, str] | None:
    """The scheme and the place that shows it. None if no place does, or if two disagree."""
    found: dict[str, str] = {}
    for path in sorted(folder.glob("*.py")):
        try:
            tree = ast.parse(path.read_bytes() if path.stat().st_size <= MAX_CODE_BYTES else b"")
        except (SyntaxError, ValueError, RecursionError):
            continue
        for scope in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Module)):
            assignments = sorted(_assignments(scope), key=lambda assignment: assignment[0])
            for line, target, value in assignments:
                is_joined = "position_ids" in target and "report" not in target and _joins(value)
                if is_joined and (scheme := _scheme(value, line, assignments)):
                    found.setdefault(scheme, f"{path.name}, line {line}")
    return found.popitem() if len(found) == 1 else None


def _assignments(scope: ast.AST) -> Iterator[Assignment]:
    """Keyword arguments and a dict's entries count too. Inner functions are scopes of their own."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.Assign):
            yield from ((node.lineno, ast.unparse(target), node.value) for target in node.targets)
        elif isinstance(node, ast.keyword) and "position_ids" in (node.arg or ""):
            yield node.lineno, f"{node.arg}=", node.value
        elif isinstance(node, ast.Dict):
            yield from (
                (key.lineno, ast.unparse(key), value) for key, value in zip(node.keys, node.values, strict=True) if key
            )
        if not isinstance(node, ast.FunctionDef):
            yield from _assignments(node)


def _joins(value: ast.expr) -> bool:
    return any(_called(node) in JOINS for node in ast.walk(value))


def _called(node: ast.AST) -> str | None:
    return getattr(node.func, "attr", getattr(node.func, "id", None)) if isinstance(node, ast.Call) else None


def _scheme(node: ast.AST, line: int, assignments: list[Assignment]) -> str | None:
    """Of the image's part of the positions that `node` computes at `line`."""
    called = _called(node)
    if called in COUNTS or called in FILLS:
        return "sequential" if called in COUNTS else "shared"
    if called in DESCRIPTIONS or getattr(node, "attr", None) in DESCRIPTIONS or isinstance(node, ast.keyword):
        return None
    if called in JOINS and isinstance(node, ast.Call) and node.args:
        return _scheme(next(iter(getattr(node.args[0], "elts", ())), node.args[0]), line, assignments)
    if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        earlier = [(at, value) for at, target, value in assignments if at < line and target == ast.unparse(node)]
        if earlier and (scheme := _scheme(earlier[-1][1], earlier[-1][0], assignments)):
            return scheme
    schemes = {_scheme(child, line, assignments) for child in ast.iter_child_nodes(node)}
    if "sequential" in schemes:
        return "sequential"
    is_mask = isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and MASK.search(ast.unparse(node))
    return "shared" if is_mask or "shared" in schemes else None
