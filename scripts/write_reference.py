"""Write docs/reference.md from the docstrings of the public names. A test holds it current."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import jxcsf

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
INTRODUCTION = """\
# API reference

`scripts/write_reference.py` makes this page from the docstrings. Estimators also have
scikit-learn's `get_params`, `set_params` and `score`.
"""


def page() -> str:
    """The whole page."""
    values = [getattr(jxcsf, name) for name in jxcsf.__all__]
    modules = [jxcsf, *filter(inspect.ismodule, values)]
    contents = [
        f"- [`{module.__name__}`](#{module.__name__.replace('.', '')}): {_first_line(module)}"
        for module in modules
    ]
    sections = [block for module in modules for block in _module(module)]
    return "\n\n".join(filter(None, [INTRODUCTION.strip(), "\n".join(contents), *sections])) + "\n"


def _first_line(module: ModuleType) -> str:
    return (module.__doc__ or "").partition("\n")[0]


def _module(module: ModuleType) -> Iterator[str]:
    yield f"## {module.__name__}"
    yield _prose(module.__doc__)
    for name in sorted(module.__all__, key=str.lower):
        value = inspect.unwrap(getattr(module, name))
        if not getattr(value, "__module__", "").startswith("jxcsf"):
            continue
        yield f"### {module.__name__.removeprefix('jxcsf.')}.{name}"
        if inspect.isclass(value):
            yield from _class(value)
        else:
            yield f"`{_signature(name, _source(value))}`"
            yield _prose(value.__doc__)


def _class(cls: type) -> Iterator[str]:
    """A class with what it inherits from the package's own."""
    bodies = [_source(base).body for base in cls.__mro__ if base.__module__.startswith("jxcsf")]
    methods: dict[str, ast.FunctionDef] = {}
    for node in (node for body in bodies for node in body if isinstance(node, ast.FunctionDef)):
        # An override without a docstring is described by what it overrides.
        if node.name not in methods or not (
            node.name == "__init__" or ast.get_docstring(methods[node.name])
        ):
            methods[node.name] = node
    if "__init__" in methods:
        yield f"`{_signature(cls.__name__, methods['__init__'])}`"
    yield _prose(ast.get_docstring(_source(cls)))
    if "__init__" not in methods:
        fields = {name: item for body in reversed(bodies) for name, item in _fields(body)}
        yield "\n".join(fields.values())
    for name, node in methods.items():
        if not name.startswith("_") and (text := ast.get_docstring(node)):
            is_property = any("property" in ast.unparse(mark) for mark in node.decorator_list)
            yield f"**`.{name if is_property else _signature(name, node)}`** {_prose(text)}"


def _fields(body: list[ast.stmt]) -> Iterator[tuple[str, str]]:
    """A list item for each field, with its default and the docstring below it."""
    for node, after in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign) and not (name := ast.unparse(node.target)).startswith(
            "_"
        ):
            text = after.value.value if isinstance(after, ast.Expr) else ""
            default = f" = {value}" if (value := _default(node.value)) else ""
            yield (
                name,
                f"- `{name}{default}`{': ' if text else ''}{_escape(' '.join(text.split()))}",
            )


def _default(node: ast.expr | None) -> str:
    """A default, without the call of `field` or its like around it."""
    if not isinstance(node, ast.Call) or ast.unparse(node.func)[0].isupper():
        return ast.unparse(node) if node else ""
    options = {option.arg: ast.unparse(option.value) for option in node.keywords}
    if "default_factory" in options:
        return f"{options['default_factory']}()"
    return ast.unparse(node.args[0]) if node.args else options.get("default", "")


def _source(value: Any) -> Any:
    """The definition as it is written, which is the same under every Python and jax."""
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def _signature(name: str, function: ast.FunctionDef) -> str:
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"{name}({re.sub(r'^(self|cls)(, |$)', '', ast.unparse(function.args))})"


def _prose(docstring: str | None) -> str:
    """Markdown in which sections such as `Args:` are lists."""

    def as_list(section: re.Match[str]) -> str:
        items = re.split(r"\n(?=\S)", textwrap.dedent(section[2]).strip())
        lines = [re.sub(r"^([\w, *]+):", r"`\1`:", " ".join(item.split())) for item in items]
        return f"{section[1]}:\n\n" + "".join(f"- {line}\n" for line in lines)

    text = inspect.cleandoc(docstring or "") + "\n"
    return _escape(
        re.sub(r"(?m)^(Args|Attributes|Returns):\n((?:    .*\n)+)", as_list, text).strip()
    )


def _escape(text: str) -> str:
    """Outside code, a star or a bracket is itself and no markup."""
    return re.sub(r"`[^`]*`|[*<]|\](?=\()", lambda m: m[0] if m[0][0] == "`" else f"\\{m[0]}", text)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
