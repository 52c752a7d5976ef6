"""A compiled file, used from C through the runtime library alone."""

import re
from pathlib import Path
from subprocess import check_output

import numpy as np

from tests.cli import models
from tests.conftest import BUILD

PROGRAM = BUILD / "tests/bin/run_dense"


def test_one_file_runs_at_several_sizes(graphweld):
    graphweld("compile", models.dense(), "-o", "dense.weld")
    batches = [1, 37, 3, 128]
    lines = check_output([PROGRAM, "dense.weld", *map(str, batches)], text=True).splitlines()
    for batch, line in zip(batches, lines, strict=True):
        want = models.dense_output(np.arange(batch * 4).reshape(batch, 4) / 8)
        np.testing.assert_allclose(np.array(line.split(), float), want.ravel(), 1e-5, 1e-4)


def test_the_library_needs_no_compiler():
    libraries = check_output(["ldd", PROGRAM], text=True)
    names = " ".join(Path(line.split()[0]).name for line in libraries.splitlines())
    assert "libgraphweld_runtime" in names
    assert not re.search("llvm|mlir|protobuf", names, re.IGNORECASE)
