"""Every finding code in the engine's source is in the manual."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[3]
CODE = re.compile(r"[a-z]+(-[a-z]+)+")
# Passed to another method that is called `note`.
EVENT_KINDS = {"gang-abandoned"}


def codes_in_source():
    """The codes passed to any function or class whose first parameter is `code`, directly or through a variable."""
    modules = [list(ast.walk(ast.parse(path.read_text()))) for path in (ROOT / "scheduler").rglob("*.py")]
    takers = {"Finding", "ConfigFinding"} | {
        part.name
        for module in modules
        for part in module
        if isinstance(part, ast.FunctionDef)
        if [arg.arg for arg in part.args.args if arg.arg != "self"][:1] == ["code"]
    }
    codes = set()
    for module in modules:
        calls = [part for part in module if isinstance(part, ast.Call)]
        calls = [call for call in calls if ast.unparse(call.func).rpartition(".")[2] in takers]
        given = [keyword.value for call in calls for keyword in call.keywords if keyword.arg == "code"]
        given += [first for call in calls for first in call.args[:1]]
        variables = names_in(given)
        given += [part.value for part in module if isinstance(part, ast.Assign) and names_in(part.targets) & variables]
        constants = (part.value for value in given for part in ast.walk(value) if isinstance(part, ast.Constant))
        codes.update(filter(CODE.fullmatch, map(str, constants)))
    return codes - EVENT_KINDS


def names_in(expressions):
    return {part.id for expression in expressions for part in ast.walk(expression) if isinstance(part, ast.Name)}


def test_every_code_is_documented():
    manual = "".join(path.read_text() for path in (ROOT / "docs").rglob("*.md"))

    codes = codes_in_source()

    # One each of a shared check, a scheduler's check, config lint, a controller and the run itself.
    assert codes >= {"gpu-not-packed", "stale-podgroup", "config-fatal", "unknown-key", "node-left-hot", "not-settled"}
    assert sorted(code for code in codes if f"`{code}`" not in manual) == []
