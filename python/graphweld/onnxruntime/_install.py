"""Has `import onnxruntime` give the stand-in, in this process and in those that it spawns."""

import importlib
import sys
from collections.abc import Iterator, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from graphweld.onnxruntime import _real
from graphweld.onnxruntime._real import NAME

_OWN_FOLDER = Path(__file__).parent


class _SameModule(Loader):
    """Gives one of the stand-in's modules a second name, without running it again."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"graphweld.{module.__name__}")


class _Finder:
    """Finds the stand-in's own modules, and otherwise the real package's, such as its tools."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not _real.is_within(name, NAME):
            return None
        parts = name.split(".")[1:]
        own = _OWN_FOLDER.joinpath(*parts)
        if (own / "__init__.py").exists() or own.with_suffix(".py").exists():
            return ModuleSpec(name, _SameModule(), is_package=own.is_dir())
        folder = _real.folder()
        return PathFinder.find_spec(name, [str(Path(folder, *parts[:-1]))]) if folder else None

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        """Answers `importlib.metadata`, which some version checks ask, unless the real one can."""
        from graphweld.onnxruntime._distribution import StandInDistribution

        if not _real.folder() and (getattr(context, "name", None) or NAME).lower() == NAME:
            yield StandInDistribution()


class _InstallWhenUnpickled:
    def __reduce__(self) -> tuple[Any, ...]:
        # The child hasn't been given its parent's search path yet.
        statements = f"sys.path[:] = path; import {__package__} as ort; ort.install()"
        return exec, (f"import sys; {statements}", {"path": list(sys.path)})


def _install_in_spawned_children() -> None:
    """A child unpickles its preparation data first, even before it imports the main script."""
    from multiprocessing import spawn

    usual = spawn.get_preparation_data

    def get_preparation_data(name: str) -> dict[str, Any]:
        return usual(name) | {__name__: _InstallWhenUnpickled()}

    spawn.get_preparation_data = get_preparation_data


def install() -> None:
    """From here on, `import onnxruntime` gives graphweld's stand-in.

    A model that graphweld refuses then goes to the real ONNX Runtime, if that is installed, with a
    warning. Modules that have already imported the real one keep it.
    """
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        _real.set_aside()
        sys.meta_path.insert(0, _Finder())
        _install_in_spawned_children()
    # Scripts reach for `onnxruntime.capi` in sys.modules too, as the real package has loaded it.
    for name in (NAME, f"{NAME}.capi"):
        sys.modules[name] = sys.modules[f"graphweld.{name}"]
