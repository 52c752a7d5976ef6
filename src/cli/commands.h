// Carries out one command.
#pragma once

#include <string>

#include "base/progress.h"
#include "cli/arguments.h"

namespace gw::cli {

struct Outcome {
  std::string result;   // For standard output.
  std::string message;  // For standard error.
  bool check_failed = false;
};

Outcome execute(const Arguments& arguments, const Progress& progress);

}  // namespace gw::cli
