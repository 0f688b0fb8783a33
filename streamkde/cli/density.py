"""Read an estimator from the command line, written much as in Python.

    parzen
    parzen(kernel=epanechnikov, max_points=None)
    pool(naive, gaussian(covariance=shared))
    my_module:MyDensity(width=0.5)

The text is parsed, and never evaluated.
"""

from __future__ import annotations

import ast
import inspect
import os
import pkgutil
import re
import sys
from typing import Any

from streamkde import densities

IMPORT_PATH = re.compile(r"""(?<![\w.'"])[A-Za-z_][\w.]*:[A-Za-z_][\w.]*""")
CONSTANTS = {"none": None, "true": True, "false": False}
EXAMPLE = "parzen(bandwidth=0.5)"


def parse_density(text: str) -> densities.Density:
    """The estimator that `text` describes."""
    quoted = IMPORT_PATH.sub(lambda path: repr(path[0]), text.strip())
    try:
        tree = ast.parse(quoted, mode="eval")
    except SyntaxError:
        raise ValueError(f"cannot read --density {text!r}; write it like {EXAMPLE!r}") from None
    return _build(tree.body)


def describe_density(density: densities.Density | None) -> str:
    """An estimator and its settings, written as --density takes them."""
    density = density or densities.Pool()
    if isinstance(density, densities.Pool):
        parts = list(map(describe_density, density.members))
    else:
        names = inspect.signature(type(density)).parameters
        parts = [f"{name}={getattr(density, name)!r}" for name in names]
    return f"{type(density).__name__}({', '.join(parts)})"


def import_density(path: str) -> type[densities.Density]:
    """The class at `module:Class`. The module is installed, or in the current folder."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot import {path}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, densities.Density)):
        raise ValueError(f"{path} is not a subclass of streamkde.densities.Density")
    return found


def _build(node: ast.expr) -> densities.Density:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    estimator = _find(ast.unparse(call.func).strip("'"))
    if call.args and estimator is not densities.Pool:
        raise ValueError(f"in {ast.unparse(call)}, give settings by name, as in {EXAMPLE}")
    members = [_build(member) for member in call.args]
    settings = {str(setting.arg): _value(setting.value) for setting in call.keywords}
    signature = inspect.signature(estimator)
    try:
        signature.bind(*members, **settings)
    except TypeError as error:
        known = ", ".join(signature.parameters) or "no settings"
        raise ValueError(f"{estimator.__name__} {error}; it takes {known}") from None
    return estimator(*members, **settings)


def _find(name: str) -> type[densities.Density]:
    if ":" in name:
        return import_density(name)
    catalog = densities.catalog()
    for known, estimator in catalog.items():
        if _letters(known) == _letters(name):
            return estimator
    raise ValueError(f"no estimator is named {name!r}; use {', '.join(catalog)}, or module:Class")


def _letters(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return CONSTANTS.get(node.id.lower(), node.id)
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise ValueError(f"the setting {ast.unparse(node)} is not a number or a word") from None
