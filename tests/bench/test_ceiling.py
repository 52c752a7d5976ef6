import pytest

from bench.commands.time_ceiling import Kernel, ceiling
from bench.errors import BenchError
from bench.process import ROOT
from bench.tuning_page import END, replace_section


def test_the_ceiling_counts_the_busiest_worker():
    even, uneven = Kernel("a", "", 32, tasks=64), Kernel("b", "", 17, tasks=17)
    assert ceiling([even], 16) == 16
    assert ceiling([uneven], 16) == 8.5
    assert ceiling([even, uneven, Kernel("c", "", 3, tasks=1)], 16) == 52 / 7
    assert (even.lost_ms(16), uneven.lost_ms(16)) == (0, 15 / 16)


def test_each_command_writes_only_its_own_section():
    page = (ROOT / "docs/tuning.md").read_text()
    for command, report in [("ceiling", "old"), ("tuning", "gains"), ("ceiling", "ceilings")]:
        page = replace_section(page, command, f"[{report}]\n")
    assert "[old]" not in page
    assert f"tuning` writes from here. -->\n[gains]\n{END}" in page
    assert f"ceiling` writes from here. -->\n[ceilings]\n{END}" in page
    with pytest.raises(BenchError, match="lacks"):
        replace_section("# Another page", "ceiling", "")
