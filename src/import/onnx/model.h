// An ONNX file as plain structs, so that the rest of the importer needs no protobuf.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/size.h"
#include "base/tensor.h"
#include "import/common/inputs.h"

namespace gw::onnx {

// Decoded only when it is used, so a model with missing data or odd types can still be described.
struct StoredTensor {
  int64_t byte_size = 0;
  std::function<Tensor()> load;
};

// The monostate stands for every kind of attribute that no operator reads.
using Attribute = std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>,
                               std::vector<double>, StoredTensor>;

struct SourceNode {
  std::string name;  // Its first output's name, if it has none of its own.
  std::string type;  // With its domain in front, unless that is ONNX's own.
  // An empty name stands for an input or output that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
  std::vector<SourceNode> inner_nodes;  // Those of its subgraphs.
};

using Port = DeclaredPort;

struct Model {
  std::string producer;
  int64_t opset = 0;
  std::map<std::string, std::string> metadata;
  std::vector<Port> inputs;  // Without those that have an initialiser.
  std::vector<Port> outputs;
  std::map<std::string, StoredTensor> initialisers;
  std::vector<SourceNode> nodes;
};

// Errors name the file, or for bytes `in_memory`.
Model read_model(const std::filesystem::path& path);
Model read_model(std::span<const std::byte> bytes);

// Such as "float32" or "string", for an element type's number in ONNX.
std::string element_type_name(int64_t number);

}  // namespace gw::onnx
