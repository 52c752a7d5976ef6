"""Reports the share of the C++ source's lines that the tests ran, and holds it to a floor."""

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

FLOOR = 0.93
SOURCES = ["src", "python/native"]


def programs(build: Path) -> list[Path]:
    patterns = ["lib/*.so*", "python/graphweld/_native*.so", "tests/bin/*_test"]
    return [file for each in patterns for file in build.glob(each) if not file.is_symlink()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="an instrumented build, with profiles/")
    build = parser.parse_args().build
    merged = build / "merged.profdata"
    subprocess.run(["llvm-profdata-22", "merge", build / "profiles", "-o", merged], check=True)
    objects = [f"--object={file}" for file in programs(build)]
    common = [f"--instr-profile={merged}", *objects, "--sources", *SOURCES]
    page = ["--format=html", f"--output-dir={build / 'report'}"]
    subprocess.run(["llvm-cov-22", "show", *page, *common], check=True)
    summary = subprocess.check_output(["llvm-cov-22", "export", "--summary-only", *common])

    lines: Counter[str] = Counter()
    covered: Counter[str] = Counter()
    for file in json.loads(summary)["data"][0]["files"]:
        folder = "/".join(Path(file["filename"]).relative_to(Path.cwd()).parts[:2])
        lines[folder] += file["summary"]["lines"]["count"]
        covered[folder] += file["summary"]["lines"]["covered"]
    for folder, count in sorted(lines.items()):
        print(f"{folder:20}{covered[folder] / count:7.1%} of {count:5} lines")
    share = covered.total() / lines.total()
    print(f"{'All':20}{share:7.1%} of {lines.total():5} lines; see {build}/report/index.html")
    if share < FLOOR:
        print(f"error: expected at least {FLOOR:.0%} of the lines to run", file=sys.stderr)
    return int(share < FLOOR)


if __name__ == "__main__":
    sys.exit(main())
