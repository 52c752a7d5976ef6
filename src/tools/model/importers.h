// Hands a source model to the importer of its format, which its content tells.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "graph/graph.h"
#include "import/common/options.h"
#include "import/common/summary.h"

namespace gw {

Graph import_model(const std::filesystem::path& path, const ImportOptions& options);
Graph import_model(std::span<const std::byte> bytes, const ImportOptions& options);
ModelSummary summarise_model(const std::filesystem::path& path);

}  // namespace gw
