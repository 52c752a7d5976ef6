#include "cli/command_line.h"

#include <cerrno>
#include <iostream>
#include <system_error>

#include "base/error.h"
#include "cli/commands.h"
#include "tools/reports/progress_line.h"
#include "tools/reports/text.h"

namespace gw::cli {
namespace {

enum ExitStatus : uint8_t { Success = 0, CheckFailed = 1, BadInput = 2, OurFault = 3 };

Outcome execute_with_progress(const Arguments& arguments) {
  ProgressLine line;
  return execute(arguments, std::ref(line));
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
