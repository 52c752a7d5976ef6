// Which of a file's architectures this machine runs.
#pragma once

#include <optional>
#include <string>

#include "format/reader.h"

namespace gw {

// The file with the best of its CPU's code that may run here, or else with its oldest.
WeldFile for_this_machine(WeldFile file);

// Why the CPU's code that the file stands for may not run here. GRAPHWELD_MAX_ARCH counts too.
std::optional<std::string> obstacle_to(const WeldFile& file);

}  // namespace gw
