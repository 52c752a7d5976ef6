"""Runs a model over the rows of an array on a local Ray cluster.

The driver compiles once. Ray keeps one copy of the program in each machine's shared memory, and
every worker there runs from that copy.

Needs: pip install ray
"""

import argparse
import os
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import graphweld


def run_batch(program: graphweld.Program, rows: NDArray[Any]) -> NDArray[Any]:
    return program.run({program.inputs[0].name: rows})[program.outputs[0].name]


def run_all(program: graphweld.Program, rows: NDArray[Any], batch: int) -> NDArray[Any]:
    """Works the same on any Ray cluster whose machines can run the program's code."""
    import ray

    shared = ray.put(program)
    task = ray.remote(run_batch)
    starts = range(0, max(len(rows), 1), batch)
    return np.concatenate(ray.get([task.remote(shared, rows[at : at + batch]) for at in starts]))


@contextmanager
def local_cluster(workers: int) -> Iterator[None]:
    """A cluster that talks only to itself, and stops at the end."""
    with tempfile.TemporaryDirectory(prefix="ray") as folder:
        # Even with usage statistics off, Ray asks the clouds' metadata services where it is,
        # unless this file in the home folder tells it.
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        os.environ.update(
            PYTHONUSERBASE=site.getuserbase(),
            HOME=folder,
            RAY_USAGE_STATS_ENABLED="0",
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # On Linux too, this binds Ray to loopback.
        )
        import ray  # It reads those variables as it is imported.

        ray.init(address="local", num_cpus=workers, include_dashboard=False, _temp_dir=folder)
        try:
            yield
        finally:
            ray.shutdown()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="with one input, whose first axis is dynamic")
    parser.add_argument("rows", help="the .npy file to read")
    parser.add_argument("results", help="the .npy file to write, from the first output")
    parser.add_argument("--batch", type=int, default=64, help="rows in a task (64)")
    parser.add_argument("--workers", type=int, default=2, help="of one thread each (2)")
    options = parser.parse_args()

    program = graphweld.compile(options.model, threads=1)
    rows = np.load(options.rows)
    with local_cluster(options.workers):
        np.save(options.results, run_all(program, rows, options.batch))
