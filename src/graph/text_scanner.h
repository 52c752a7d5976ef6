// The words of the text form: names, numbers and sizes. Private to the printer and the parser.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/size.h"

namespace gw {

// By Requirement::Kind.
inline constexpr std::array<std::string_view, 3> relation_names{"==", "<=", "broadcasts_to"};

std::string quoted_text(std::string_view text);
// In quotes, unless it is an identifier that means nothing else.
std::string name_text(std::string_view name);

// Reads one line from left to right. Throws Error at what it doesn't expect.
class Scanner {
 public:
  explicit Scanner(std::string_view line) : rest_(line) {}

  bool at_end();
  bool at_literal();
  // Whether a name or a literal comes next, and is not the key of an option.
  bool at_operand();
  // Consumes `token` if it comes next.
  bool accept(std::string_view token);
  void expect(std::string_view token);

  std::string name();
  // A number, `inf` or `nan` with its sign. `true` and `false` read as 1 and 0.
  std::string literal();
  int64_t integer();
  Size size();
  Shape shape();
  std::vector<int64_t> integers();

  // Calls `read_item` for each item of `[a, b, c]`.
  template <typename Function>
  void list(const Function& read_item) {
    expect("[");
    if (accept("]")) return;
    read_item();
    while (accept(",")) read_item();
    expect("]");
  }

  [[noreturn]] void unexpected(std::string_view wanted);

 private:
  std::string_view next_word();
  Size term();
  Size factor();

  std::string_view rest_;
};

}  // namespace gw
