from pathlib import Path

import pytest

from scripts.check_includes import main

TARGETS = {
    "base": "graphweld_library(base)",
    "graph": "graphweld_library(graph USES base LINKS codegen)  # USES codegen",
    "import/onnx": "graphweld_library(import_onnx\n  USES graph)",
    "codegen": "graphweld_library(codegen USES graph)",
    "cli": "graphweld_library(cli USES import_onnx)",
}


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Adds one file with one #include to a small tree. Gives the exit status and the messages."""
    monkeypatch.chdir(tmp_path)
    for folder, text in TARGETS.items():
        Path("src", folder).mkdir(parents=True)
        Path("src", folder, "CMakeLists.txt").write_text(text)
        Path("src", folder, "api.h").touch()

    def run(file, header):
        Path("src", file).parent.mkdir(exist_ok=True)
        Path("src", file).write_text(f"// A file.\n#include {header}\n")
        return main(["src"]), capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("base/a.cpp", "<vector>"),
        ("base/a.cpp", '"api.h"'),
        ("cli/a.cpp", '"import/onnx/api.h"'),
        ("cli/a.cpp", '"base/api.h"'),
        ("codegen/cpu/a.cpp", "<mlir/IR/Builders.h>"),
    ],
)
def test_allowed(check, file, header):
    assert check(file, header) == (0, "")


@pytest.mark.parametrize(
    "header", ['"codegen/api.h"', "<codegen/api.h>", '"../codegen/api.h"', '"codegen/generated.h"']
)
def test_a_folder_outside_uses_is_refused(check, header):
    assert check("graph/a.h", header) == (
        1,
        f"src/graph/a.h:2: includes {header[1:-1]}, "
        "but src/graph/CMakeLists.txt doesn't reach codegen through USES\n",
    )


@pytest.mark.parametrize("header", ["<mlir/IR/Value.h>", '"llvm/IR/Module.h"', "<lld/Common/a.h>"])
def test_llvm_stays_in_codegen(check, header):
    status, message = check("cli/a.cpp", header)
    assert status == 1
    assert "only codegen may include MLIR, LLVM or LLD" in message


def test_a_folder_with_no_target_is_refused(check):
    status, message = check("stray/a.cpp", "<vector>")
    assert status == 1
    assert message.startswith("src/stray/a.cpp: no CMakeLists.txt")
