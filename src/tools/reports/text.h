// Text for a terminal: safe names, readable numbers and aligned tables.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gw {

// Spells control characters, and bytes that aren't UTF-8, as \xNN. Those in `keep` stay.
std::string printable(std::string_view text, std::string_view keep = "");

// Such as `12.3 M`, followed by `unit`.
std::string with_prefix(double value, std::string_view unit = "");

// Such as `1 kernel` or `2 kernels`.
std::string counted(size_t count, std::string_view noun);

// `alignments` has `<` or `>` for each column. Cells are made printable, and rows are indented.
using Row = std::vector<std::string>;
std::string table(std::string_view alignments, std::vector<Row> rows);

}  // namespace gw
