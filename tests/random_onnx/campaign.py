"""Checks many seeds in worker processes, and reports their failures by kind."""

import argparse
import collections
import contextlib
import os
import queue
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx

from tests.random_onnx import trial
from tests.random_onnx.shrink import shrink
from tests.random_onnx.worker import Worker


def _options(words):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int, help="the first seed")
    parser.add_argument("graphs", type=int, help="how many seeds to check")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--timeout", type=int, default=120, help="seconds that make a hang")
    parser.add_argument("--shrink", action="store_true", help="print a small graph of each kind")
    parser.add_argument("--save", type=Path, help="a folder for failing models and their inputs")
    return parser.parse_args(words)


@contextlib.contextmanager
def _workers(options):
    """Gives a `map` for functions of a worker and an item."""
    idle = queue.SimpleQueue()

    def call(function, item):
        worker = idle.get()
        try:
            return function(worker, item)
        finally:
            idle.put(worker)

    with contextlib.ExitStack() as stack:
        for _ in range(options.jobs):
            idle.put(stack.enter_context(Worker(options.timeout)))
        threads = ThreadPoolExecutor(options.jobs)
        stack.callback(threads.shutdown, cancel_futures=True)
        yield lambda function, items: threads.map(lambda item: call(function, item), items)


def _shrunk(worker, seed, kind, folder):
    def fails(candidate):
        failure = trial.check(worker, candidate)
        return failure is not None and failure.kind == kind

    case = shrink(trial.draw(worker, seed)[0], fails)
    if folder:
        case.save(folder / f"{seed}-small")
    lines = [f"\nSeed {seed}, shrunk: {trial.check(worker, case).detail}"]
    lines.append(onnx.printer.to_text(case.model))
    lines += [str({name: x.shape for name, x in feeds.items()}) for feeds in case.feeds()]
    return "\n".join(lines)


def main(words=None):
    options = _options(words)
    seeds = range(options.seed, options.seed + options.graphs)
    failures, refusals = collections.defaultdict(dict), collections.Counter()

    def check(worker, seed):
        case, refused = trial.draw(worker, seed)
        failure = trial.check(worker, case)
        if failure and options.save:
            case.save(options.save / str(seed))
        return failure, refused

    def shrink_first(worker, kind):
        return _shrunk(worker, min(failures[kind]), kind, options.save)

    with _workers(options) as each:
        failed = 0
        for done, (failure, refused) in enumerate(each(check, seeds), 1):
            refusals.update(map(trial.without_particulars, refused))
            if failure:
                failures[failure.kind][seeds[done - 1]] = failure.detail
                failed += 1
            if done % 100 == 0:
                print(f"{done} checked, {failed} failed", flush=True)
        for kind, details in sorted(failures.items(), key=lambda item: -len(item[1])):
            print(f"\n{len(details)} x {kind}\n  seeds:", *details)
            print(f"  seed {min(details)}: {details[min(details)]}")
        print(f"\n{len(seeds) - failed} of {len(seeds)} graphs passed.")
        print(f"{refusals.total()} more were redrawn, as ONNX Runtime refused them.", flush=True)
        for reason, count in refusals.most_common(5):
            print(f"  {count} x {reason}", flush=True)
        for text in each(shrink_first, failures if options.shrink else []):
            print(text, flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
