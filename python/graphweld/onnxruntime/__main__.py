"""Runs a script or a module as `python` does, with graphweld in place of ONNX Runtime."""

import builtins
import importlib.util
import runpy
import sys
import types
from importlib.abc import InspectLoader
from pathlib import Path

from graphweld.onnxruntime import install

_USAGE = """\
usage: python -m graphweld.onnxruntime SCRIPT [ARGUMENT...]
       python -m graphweld.onnxruntime -m MODULE [ARGUMENT...]

Runs the script or the module so that `import onnxruntime` gives graphweld's stand-in."""


def _run_as_main(code: types.CodeType, **names: object) -> None:
    """Unlike runpy's, this `__main__` stays for the threads and exit handlers that outlive it."""
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(module).update(names, __builtins__=builtins)
    exec(code, vars(module))


def _run_script(script: str) -> None:
    path = Path(script)
    if not sys.flags.safe_path:
        sys.path[0] = str(path.resolve().parent)
    if path.is_dir() or path.suffix in (".pyc", ".pyz", ".zip"):
        runpy.run_path(script, run_name="__main__")
        return
    sys.argv[0], name = script, str(path.absolute())
    _run_as_main(compile(path.read_bytes(), name, "exec"), __file__=name)


def _run_module(name: str) -> None:
    spec = importlib.util.find_spec(name)
    if spec and spec.submodule_search_locations is not None:
        spec = importlib.util.find_spec(f"{name}.__main__")
    loader = spec.loader if spec else None
    code = loader.get_code(spec.name) if spec and isinstance(loader, InspectLoader) else None
    if not spec or not code:
        raise SystemExit(f"error: {name}: there is no such module to run")
    sys.argv[0] = spec.origin or name
    _run_as_main(
        code, __file__=spec.origin, __spec__=spec, __package__=spec.parent, __loader__=loader
    )


def main() -> int:
    match sys.argv[1:]:
        case ["-h" | "--help", *_]:
            print(_USAGE)
        case ["-m", module, *arguments]:
            sys.argv[1:] = arguments
            install()
            _run_module(module)
        case [script, *arguments] if not script.startswith("-"):
            if not Path(script).exists():
                print(f"error: {script}: there is no such script", file=sys.stderr)
                return 2
            sys.argv[1:] = arguments
            install()
            _run_script(script)
        case _:
            print(_USAGE, file=sys.stderr)
            return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
