// Writes a package as a .weld file. Both destinations get the same bytes.
#pragma once

#include <filesystem>

#include "base/progress.h"
#include "format/pages.h"
#include "format/plan.h"

namespace gw {

Pages write_weld(const Package& package, const Progress& progress = ignore_progress);

// Holds one weight in memory at a time. A failure leaves an existing file as it was.
void write_weld(const Package& package, const std::filesystem::path& path,
                const Progress& progress = ignore_progress);

}  // namespace gw
