#include "tools/reports/progress_line.h"

#include <fmt/format.h>
#include <unistd.h>

#include <iostream>

#include "tools/reports/text.h"

namespace gw {
namespace {

constexpr std::string_view erase_line = "\r\x1b[K";

}  // namespace

ProgressLine::ProgressLine() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() {
  if (!activity_.empty()) std::cerr << erase_line;
}

void ProgressLine::operator()(std::string_view activity, int64_t done, int64_t total) {
  if (!is_terminal_) return;
  const auto now = std::chrono::steady_clock::now();
  if (activity == activity_ && now - shown_at_ < std::chrono::milliseconds(100)) return;
  activity_ = activity;
  shown_at_ = now;
  std::cerr << fmt::format("{}{}{}", erase_line, printable(activity),
                           total > 0 ? fmt::format(" {}%", done * 100 / total) : "...");
}

void print_message(std::string_view lines) {
  std::cerr << (isatty(STDERR_FILENO) ? erase_line : "") << lines;
}

}  // namespace gw
