// Reads ONNX models.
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
Graph import_onnx(const std::filesystem::path& path, const ImportOptions& options = {});
// For a model held in memory, which can't have external data. The graph doesn't refer to `bytes`.
Graph import_onnx(std::span<const std::byte> bytes, const ImportOptions& options = {});

ModelSummary summarise_onnx(const std::filesystem::path& path);

// Reads a serialised TensorProto, as ONNX test data is stored.
Tensor read_onnx_tensor(const std::filesystem::path& path);

}  // namespace gw
