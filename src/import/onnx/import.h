// Reads ONNX models.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace gw {

struct ImportOptions {
  // These fix sizes. An unknown name is an Error that lists the model's own.
  std::map<std::string, Dims> shapes;  // By input name.
  Bindings dims;                       // By size name.
  std::optional<int64_t> batch;        // Each input's dynamic first axis.
  // Tensors to give instead of the model's outputs.
  std::vector<std::string> outputs;
};

// What a model declares, which can be read even if it can't be imported.
struct ModelSummary {
  struct Port {
    std::string name;
    std::string element_type;  // Such as "float32" or "string".
    std::optional<std::vector<std::string>>
        sizes;  // Numbers or names. Nothing if the rank is unknown.
  };
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<std::string> size_names;
  std::map<std::string, std::string> metadata;
  std::string producer;
  int64_t opset = 0;
  int64_t weight_bytes = 0;
  std::map<std::string, int64_t> operator_counts;
  std::vector<std::string> unsupported;
};

// Errors name the file and the node. One error lists all unsupported operators.
// Each size of the graph's inputs is a constant or a plain symbol.
Graph import_onnx(const std::filesystem::path& path, const ImportOptions& options = {});
// For a model held in memory, which can't have external data. The graph doesn't refer to `bytes`.
Graph import_onnx(std::span<const std::byte> bytes, const ImportOptions& options = {});

ModelSummary summarise_onnx(const std::filesystem::path& path);

// Reads a serialised TensorProto, as ONNX test data is stored.
Tensor read_onnx_tensor(const std::filesystem::path& path);

}  // namespace gw
