"""Checks compiled models' values on a GPU, tunes large ones, and times them beside their peers."""

import argparse
import atexit
import json
import sys
import time
from pathlib import Path
from typing import Any

from .jobs import PACK, Settings
from .process import Job

PARTS = ("check", "gpu", "eager", "compiled", "onnxruntime", "cpu")
OWN_PARTS = ("check", "gpu", "cpu")


def table_of(rows: list[dict[str, Any]]) -> str:
    def cell(row: dict[str, Any], key: str, form: str) -> str:
        return format(row[key], form) if key in row else ""

    lines = ["| Case | Engine | Error | ms | Result |", "| --- | --- | ---: | ---: | --- |"]
    cases = list(dict.fromkeys(row["case"] for row in rows))
    for row in sorted(rows, key=lambda row: cases.index(row["case"])):
        speed = f"{row['tflops']:.3g} TFLOP/s" if "tflops" in row else ""
        result = row.get("absence") or "; ".join(filter(None, [speed, row.get("note")]))
        if "failure" in row:
            result = "FAILED: " + " ".join(row["failure"].split())[:200]
        elif row["part"] == "check":
            result = "passed"
        cells = row["case"], row["engine"], cell(row, "error", ".1e"), cell(row, "ms", ".3f")
        lines.append(f"| {' | '.join(cells)} | {result} |")
    places = dict.fromkeys(row["on"] for row in rows if "on" in row)
    return "\n".join([*lines, "", f"These ran: {'; '.join(places)}."])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m gpu_check", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="those to run (all)")
    add("--only", default="", metavar="TEXT", help="only the cases with this in their names")
    add("--runs", type=int, default=200, help="the most to time; 0 only checks (200)")
    add("--tune", type=float, default=8, metavar="SECONDS", help="for each timed case (8)")
    add("--patience", type=float, default=120, metavar="SECONDS", help="for each job (120)")
    add("--device", type=int, metavar="N", help="the GPU (the first that can run the code)")
    add("--output", type=Path, default=Path("results.json"), help="for all figures (results.json)")
    return parser.parse_args()


def main() -> bool:
    arguments, start = parse_arguments(), time.monotonic()
    manifest = json.loads((PACK / "manifest.json").read_text())
    built = manifest["arch"], manifest["scale"], manifest["is_full"]
    settings = Settings(*built, arguments.device, arguments.runs, arguments.tune)
    parts = arguments.parts if arguments.runs > 0 else ["check"]
    rows: list[dict[str, Any]] = []

    def cases_for(part: str) -> list[str]:
        listed = manifest["cases"][part if part in OWN_PARTS else "gpu"] if part in parts else []
        return [case for case in listed if arguments.only in case]

    def begin(part: str, *cases: str) -> Job:
        job = Job(settings, part, *cases)
        atexit.register(job.stop)
        return job

    def finish(job: Job, more_seconds: float = 0) -> None:
        found = job.finish(arguments.patience + more_seconds)
        rows.extend(found)
        seconds = time.monotonic() - start
        for case in dict.fromkeys(f"{row['part']}: {row['case']}" for row in found):
            print(f"{seconds:4.0f} s  {case}", file=sys.stderr, flush=True)
        arguments.output.write_text(json.dumps(manifest | {"seconds": seconds, "rows": rows}))

    def run_on_device(part: str, case: str, more_seconds: float = 0) -> None:
        finish(begin(part, case), more_seconds)
        # A fault shows only at the end of a run, and leaves its process unable to look for it.
        failure = rows[-1].get("failure", "")
        if "driver reports error" in failure and not failure.startswith("the launch"):
            finish(begin("fault", case))

    # torch.compile takes longest. It works while the values are checked, and then waits its turn.
    compiling = [begin("compiled", case) for case in cases_for("compiled") if case != "matmul"]
    for case in cases_for("check"):
        run_on_device("check", case)
    for job in compiling:
        job.wait_until_ready(start + arguments.patience)
    for job in compiling:
        finish(job)
    for case in cases_for("gpu"):
        run_on_device("gpu", case, arguments.tune)
    for part in ("eager", "onnxruntime", "cpu"):
        if cases := cases_for(part):
            finish(begin(part, *cases))

    if not rows:
        raise RuntimeError(f"no case has '{arguments.only}' in its name")
    print(f"The models are compiled for {manifest['arch']}.\n\n{table_of(rows)}")
    print(f"{arguments.output} has all figures, and each kernel's schedules.")
    return not any("failure" in row and row["part"] in OWN_PARTS for row in rows)


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except RuntimeError as failure:
        print(f"error: {failure}", file=sys.stderr)
        sys.exit(2)
