// What long work shows on standard error.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace gw {

// On a terminal, one line that is rewritten in place and erased at the end. Elsewhere, nothing.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void operator()(std::string_view activity, int64_t done, int64_t total);

 private:
  bool is_terminal_;
  std::string activity_;
  std::chrono::steady_clock::time_point shown_at_;
};

// Writes whole lines, in place of any progress line.
void print_message(std::string_view lines);

}  // namespace gw
