"""Groups C++ sources that clang-tidy can check as one file.

Most of its time on a source goes to the headers, which a batch reads once. The texts are joined
rather than included, because some checks look only at the main file.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

_MOST_SOURCES = 16
# A macro would change the sources after it, and they could use an alias that its own doesn't.
_LEAKS = re.compile(r"^\s*(#\s*(define|pragma)|namespace \w+ =)", re.MULTILINE)
_ANONYMOUS_NAMESPACE = re.compile(
    r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL
)
# clang-format starts each definition in the first column.
_DEFINED_NAME = re.compile(r"^\w[^=({\[\n]*?\b(\w+)(?:[(;\[]| ?\{| =| : )", re.MULTILINE)


@dataclass
class _Batch:
    sources: list[Path] = field(default_factory=list)
    private_names: set[str] = field(default_factory=set)


def batches(sources: Sequence[Path], commands: Mapping[Path, str]) -> list[list[Path]]:
    """Batches of one folder and one command, the largest first.

    Sources that seem to define the same private name are kept apart. A clash that this misses
    makes its batch fail, which costs only time.
    """
    groups: dict[object, list[_Batch]] = {}
    for source in sources:
        text = source.read_text(encoding="utf-8-sig")
        names = set(_DEFINED_NAME.findall("".join(_ANONYMOUS_NAMESPACE.findall(text))))
        key: object = source
        if source in commands and not _LEAKS.search(text):
            key = source.parent, re.sub(r' -[oc] ("[^"]+"|\S+)', "", commands[source])
        group = groups.setdefault(key, [])
        for batch in group:
            if len(batch.sources) < _MOST_SOURCES and not names & batch.private_names:
                break
        else:
            group.append(batch := _Batch())
        batch.sources.append(source)
        batch.private_names |= names
    found = [batch.sources for group in groups.values() for batch in group]
    return sorted(found, key=len, reverse=True)


def joined(sources: Sequence[Path]) -> str:
    # At an #undef, the check for duplicate includes starts afresh.
    return "\n#undef NEXT_SOURCE\n".join(file.read_text(encoding="utf-8-sig") for file in sources)
