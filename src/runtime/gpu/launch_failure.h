// Names the launch behind a driver's error, where only one can be at fault.
#pragma once

#include <string>

#include "base/error.h"

namespace gw::gpu {

[[noreturn]] inline void fail_launch(const std::string& name, const std::string& schedule,
                                     const Error& cause) {
  fail("the launch {} failed: {}{}", name, cause.what(),
       schedule.empty() ? "" : ". Its schedule is: " + schedule);
}

}  // namespace gw::gpu
