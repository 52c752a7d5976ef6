"""Prints, for two Ray workers, where the weights of a program that they were sent lie."""

import json
import os
import sys
from pathlib import Path

import numpy as np

import graphweld
from examples.ray_batches import local_cluster


class Worker:
    def inspect(self, program):
        address = np.frombuffer(program._runnable, np.uint8).ctypes.data
        maps = Path("/proc/self/maps").read_text()
        for span, rights, offset, device, inode, *_ in map(str.split, maps.splitlines()):
            start, end = (int(bound, 16) for bound in span.split("-"))
            if start <= address < end:
                return {
                    "process": os.getpid(),
                    "place": [device, inode, int(offset, 16) + address - start],
                    "shared": rights.endswith("s"),
                    "llvm": "libLLVM" in maps,
                    "result": program.run({"i": [7]})["y"].item(),
                }
        raise AssertionError


if __name__ == "__main__":
    program = graphweld.compile(sys.argv[1], threads=1, cache=False)
    with local_cluster(2):
        import ray

        shared = ray.put(program)
        workers = [ray.remote(Worker).remote() for _ in range(2)]
        print(json.dumps(ray.get([worker.inspect.remote(shared) for worker in workers])))
