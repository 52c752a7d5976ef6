"""The real ONNX Runtime, which `install()` has taken the name of. It loads on first use."""

import builtins
import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

NAME = "onnxruntime"
_ALIAS = "_graphweld_real_onnxruntime"

_folder: str | None = None


def is_within(name: str, package: str) -> bool:
    return name.partition(".")[0] == package


def _import_under_alias(name: str, scope: Any, _: Any, names: Any, level: int) -> ModuleType:
    if level == 0 and is_within(name, NAME):
        name = _ALIAS + name.removeprefix(NAME)
    return builtins.__import__(name, scope, None, names, level)


class _AliasLoader(SourceFileLoader):
    """Its modules import each other by the name that is now the stand-in's.

    Redirecting their own import statements, unlike lending the name back for a moment, can't be
    seen by another thread.
    """

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import_under_alias}
        super().exec_module(module)


class _AliasFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == _ALIAS:
            spec = importlib.util.spec_from_file_location(name, f"{_folder}/__init__.py")
        else:
            spec = PathFinder.find_spec(name, path) if is_within(name, _ALIAS) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _AliasLoader(name, spec.loader.path)
        return spec


def set_aside() -> None:
    """Finds the real package, if there is one, and frees its name."""
    global _folder
    try:
        spec = importlib.util.find_spec(NAME)
    except ValueError:  # Something else has been put under the name.
        spec = None
    # A folder without an __init__.py, such as an uninstall leaves, has no origin.
    if spec and spec.name == NAME and spec.origin and spec.submodule_search_locations:
        _folder = spec.submodule_search_locations[0]
        sys.meta_path.insert(0, _AliasFinder())
    # Its extension module can be loaded only once, so modules that are already there are kept.
    for name in [name for name in list(sys.modules) if is_within(name, NAME)]:
        sys.modules[_ALIAS + name.removeprefix(NAME)] = sys.modules.pop(name)


def folder() -> str | None:
    """None before `install()`, and where the real package isn't installed."""
    return _folder


def load(submodule: str = "") -> Any:
    """`submodule` starts with a dot."""
    return importlib.import_module(_ALIAS + submodule)


def lookup_in(submodule: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which gives what only the real package has, such as quantisers."""

    def lookup(name: str) -> Any:
        if _folder and not name.startswith("_"):
            # `from onnxruntime import tools` would look for it under the stand-in's own name.
            if PathFinder.find_spec(name, [_folder + submodule.replace(".", "/")]):
                return importlib.import_module(f"{NAME}{submodule}.{name}")
            if hasattr(load(submodule), name):
                return getattr(load(submodule), name)
        raise AttributeError(f"graphweld's stand-in for {NAME}{submodule} has no {name!r}")

    return lookup
