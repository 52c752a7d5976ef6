#include "cli/command_line.h"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <iostream>
#include <system_error>

#include "base/error.h"
#include "cli/commands.h"
#include "tools/reports/text.h"

namespace gw::cli {
namespace {

enum ExitStatus : uint8_t { Success = 0, CheckFailed = 1, BadInput = 2, OurFault = 3 };

// One line on standard error, which is rewritten in place and erased at the end.
class ProgressLine {
 public:
  ProgressLine() = default;
  ~ProgressLine() {
    if (!activity_.empty()) std::cerr << erase_line;
  }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void operator()(std::string_view activity, int64_t done, int64_t total) {
    const auto now = std::chrono::steady_clock::now();
    if (activity == activity_ && now - shown_at_ < std::chrono::milliseconds(100)) return;
    activity_ = activity;
    shown_at_ = now;
    std::cerr << fmt::format("{}{}{}", erase_line, printable(activity),
                             total > 0 ? fmt::format(" {}%", done * 100 / total) : "...");
  }

 private:
  static constexpr std::string_view erase_line = "\r\x1b[K";
  std::string activity_;
  std::chrono::steady_clock::time_point shown_at_;
};

Outcome execute_with_progress(const Arguments& arguments) {
  ProgressLine line;
  return execute(arguments, isatty(STDERR_FILENO) ? Progress(std::ref(line)) : ignore_progress);
}

ExitStatus run_command(int count, const char* const* words) {
  const std::optional<Arguments> arguments = parse_arguments(count, words);
  if (!arguments) return Success;
  const Outcome outcome = execute_with_progress(*arguments);
  if (!(std::cout << outcome.result << std::flush)) {
    fail("can't write to standard output: {}", std::generic_category().message(errno));
  }
  std::cerr << outcome.message;
  return outcome.check_failed ? CheckFailed : Success;
}

}  // namespace
}  // namespace gw::cli

int graphweld_command_line(int count, char** words) {
  try {
    return gw::cli::run_command(count, words);
  } catch (const gw::Error& error) {
    std::cerr << "error: " << gw::printable(error.what()) << '\n';
    return gw::cli::BadInput;
  } catch (const std::bad_alloc&) {
    std::cerr << "error: there is not enough memory\n";
    return gw::cli::BadInput;
  } catch (const std::exception& error) {
    std::cerr << "internal error: " << gw::printable(error.what())
              << "\nThis is a fault in graphweld. Please report it, with the model if you can.\n";
    return gw::cli::OurFault;
  }
}
