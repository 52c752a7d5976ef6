#include "tools/reports/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

namespace gw {
namespace {

bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

// The length of the character that `text` starts with, or 0 if it is malformed or a control.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7F ? 1 : 0;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (!is_continuation(byte)) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr std::array<uint32_t, 3> least{0xA0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code < 0xE000;
  return code >= least[length - 2] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

size_t width_of(const std::string& text) {
  return text.size() - std::ranges::count_if(text, is_continuation);
}

}  // namespace

std::string printable(std::string_view text, std::string_view keep) {
  std::string result;
  while (!text.empty()) {
    const size_t length = keep.find(text[0]) == std::string_view::npos ? printable_length(text) : 1;
    result += length > 0 ? std::string(text.substr(0, length))
                         : fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string with_prefix(double value, std::string_view unit) {
  constexpr std::array<std::string_view, 7> prefixes{"", "k", "M", "G", "T", "P", "E"};
  size_t power = 0;
  for (; value >= 999.5 && power + 1 < prefixes.size(); ++power) value /= 1000;
  return fmt::format("{:.3g}{}{}{}", value, power > 0 || !unit.empty() ? " " : "", prefixes[power],
                     unit);
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string table(std::string_view alignments, std::vector<Row> rows) {
  std::vector<size_t> widths(alignments.size());
  for (Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths[column] = std::max(widths[column], width_of(row[column]));
    }
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string gap(widths[column] - width_of(row[column]), ' ');
      line += "  " + (alignments[column] == '>' ? gap + row[column] : row[column] + gap);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace gw
