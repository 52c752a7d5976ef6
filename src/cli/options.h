// Turns the words of a command line into the tools' options. Errors name the option.
#pragma once

#include "cli/arguments.h"
#include "tools/model/inputs.h"
#include "tools/model/model.h"
#include "tools/perf/perf.h"
#include "tools/verify/verify.h"

namespace gw::cli {

ModelOptions model_options(const Arguments& arguments);
InputOptions input_options(const Arguments& arguments);
VerifyOptions verify_options(const Arguments& arguments);
PerfOptions perf_options(const Arguments& arguments);

}  // namespace gw::cli
