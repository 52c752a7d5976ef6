import json
import re
import shutil
from pathlib import Path

import pytest

from scripts.batches import batches
from scripts.tidy import main

CONFIG = Path(__file__).parents[2] / ".clang-tidy"


def write_commands(flags=""):
    root = Path.cwd()
    entries = [
        {
            "directory": str(root / "build"),
            "file": str(root / file),
            "command": f"clang++ -I{root}/src {flags} -c {root / file}",
        }
        for file in ["src/a/user.cpp", "src/a/alone.cpp"]
    ]
    Path("build/compile_commands.json").write_text(json.dumps(entries))


def append(name, text):
    file = Path("src/a", name)
    file.write_text(file.read_text() + text)


@pytest.fixture
def tidy(tmp_path, monkeypatch, capsys):
    """Lints a small project. Gives the exit status and the files that clang-tidy ran on."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(CONFIG, tmp_path)
    Path("src/a").mkdir(parents=True)
    Path("build").mkdir()
    Path("src/a/inner.h").write_text("int inner();\n")
    Path("src/a/outer.h").write_text('#include "inner.h"\n')
    Path("src/a/user.cpp").write_text('#include "a/outer.h"\n')
    Path("src/a/alone.cpp").write_text("int alone();\n")
    write_commands()

    def run(path="src"):
        status = main([path, "--cache", "passes"])
        return status, set(re.findall(r"^clang-tidy src/a/(.*)", capsys.readouterr().out, re.M))

    return run


def test_a_pass_is_remembered_and_a_failure_is_not(tidy):
    assert tidy() == (0, {"user.cpp", "alone.cpp"})
    assert tidy() == (0, set())
    Path("src/a/inner.h").write_text("int BadName();\n")
    assert tidy() == (1, {"user.cpp"})
    assert tidy() == (1, {"user.cpp"})


def test_new_flags_or_rules_check_everything_again(tidy):
    tidy()
    write_commands("-DNDEBUG")
    assert tidy() == (0, {"user.cpp", "alone.cpp"})
    Path(".clang-tidy").write_text(CONFIG.read_text().replace("lower_case", "UPPER_CASE"))
    assert tidy() == (1, {"user.cpp", "alone.cpp"})


def test_a_header_is_checked_through_a_source_or_else_alone(tidy):
    assert tidy("src/a/inner.h") == (0, {"user.cpp"})
    Path("src/a/unused.h").write_text("int BadName();\n")
    assert tidy("src/a/unused.h") == (1, {"unused.h"})


@pytest.mark.parametrize("faulty", ["alone.cpp", "user.cpp"])
@pytest.mark.parametrize(
    "fault",
    [
        "int BadName();\n",
        "#include <stdio.h>\n",
        '#include "a/inner.h"\n#include "a/inner.h"\n',
        "namespace outer {}\nnamespace unused = outer;\n",
    ],
)
def test_a_fault_anywhere_in_a_batch_fails_its_own_file(tidy, faulty, fault):
    append(faulty, fault)
    assert tidy() == (1, {"user.cpp", "alone.cpp"})
    assert tidy() == (1, {faulty})


def test_files_that_clash_only_in_a_batch_pass(tidy):
    for name in ["alone.cpp", "user.cpp"]:
        append(name, "static int same() { return 0; }\n")
    assert tidy() == (0, {"user.cpp", "alone.cpp"})


def test_a_batch_shares_its_flags_and_no_private_name_or_macro(tmp_path):
    private = "namespace {\nint same() { return 0; }\n}  // namespace\n"
    texts = {"a": private, "b": "", "clashing": private, "macro": "#define A 1\n", "flagged": ""}
    commands = {}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        commands[tmp_path / name] = f"clang++ -O{int(name == 'flagged')} -o {name}.o -c {name}"
    found = [[source.name for source in batch] for batch in batches(list(commands), commands)]
    assert found == [["a", "b"], ["clashing"], ["macro"], ["flagged"]]
