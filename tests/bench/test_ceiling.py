import pytest

from bench.commands.time_ceiling import Kernel, ceiling
from bench.errors import BenchError
from bench.page import fill_blocks
from bench.process import ROOT


def test_the_ceiling_counts_the_busiest_worker():
    even, uneven = Kernel("a", "", 32, tasks=64), Kernel("b", "", 17, tasks=17)
    assert ceiling([even], 16) == 16
    assert ceiling([uneven], 16) == 8.5
    assert ceiling([even, uneven, Kernel("c", "", 3, tasks=1)], 16) == 52 / 7
    assert (even.lost_ms(16), uneven.lost_ms(16)) == (0, 15 / 16)


def test_each_command_writes_only_its_own_section(tmp_path):
    page = tmp_path / "tuning.md"
    page.write_text((ROOT / "docs/tuning.md").read_text())
    for command, report in [("ceiling", "[old]"), ("tuning", "[gains]"), ("ceiling", "[new]")]:
        fill_blocks(page, {command: report})
    assert "[old]" not in page.read_text()
    assert "writes tuning from here. -->\n\n[gains]\n\n<!-- To here" in page.read_text()
    assert "writes ceiling from here. -->\n\n[new]\n\n<!-- To here" in page.read_text()
    with pytest.raises(BenchError, match="lacks"):
        fill_blocks(page, {"another": ""})
