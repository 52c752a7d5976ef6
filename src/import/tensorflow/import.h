// Reads frozen TensorFlow graphs: binary GraphDefs whose weights are constants.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "graph/graph.h"
#include "import/common/options.h"
#include "import/common/summary.h"

namespace gw {

// Errors name the file and the node. One error lists all unsupported operators.
// Each size of the graph's inputs is a constant or a plain symbol.
Graph import_tensorflow(const std::filesystem::path& path, const ImportOptions& options = {});
// The graph doesn't refer to `bytes`.
Graph import_tensorflow(std::span<const std::byte> bytes, const ImportOptions& options = {});

// A GraphDef doesn't state its outputs' types, so they are known only if it can be imported.
ModelSummary summarise_tensorflow(const std::filesystem::path& path);

}  // namespace gw
