"""Runs a script or a module as `python` does, with graphweld in place of ONNX Runtime."""

import runpy
import sys
from pathlib import Path

from graphweld.onnxruntime import install

_USAGE = """\
usage: python -m graphweld.onnxruntime SCRIPT [ARGUMENT...]
       python -m graphweld.onnxruntime -m MODULE [ARGUMENT...]

Runs the script or the module so that `import onnxruntime` gives graphweld's stand-in."""


def _run_script(script: Path) -> None:
    if not sys.flags.safe_path:
        sys.path[0] = str(script.resolve().parent)
    runpy.run_path(str(script.absolute()), run_name="__main__")


def main() -> int:
    match sys.argv[1:]:
        case ["-h" | "--help", *_]:
            print(_USAGE)
        case ["-m", module, *arguments]:
            sys.argv[1:] = arguments
            install()
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *arguments] if not script.startswith("-"):
            if not Path(script).exists():
                print(f"error: {script}: there is no such script", file=sys.stderr)
                return 2
            sys.argv[1:] = arguments
            install()
            _run_script(Path(script))
        case _:
            print(_USAGE, file=sys.stderr)
            return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
