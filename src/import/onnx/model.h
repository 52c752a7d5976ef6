// An ONNX file as plain structs, so that the rest of the importer needs no protobuf.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/size.h"
#include "base/tensor.h"
#include "import/common/inputs.h"
#include "import/onnx/external_data.h"

namespace gw::onnx {

// Decoded only when it is used, so a model with missing data or odd types can still be described.
struct StoredTensor {
  int64_t byte_size = 0;
  std::function<Tensor()> load;
};

struct SourceGraph;
using Subgraph = std::shared_ptr<const SourceGraph>;

// In a function, the value of one of the call's attributes.
struct AttributeReference {
  std::string name;
};

// The monostate stands for every kind of attribute that no operator reads.
using Attribute = std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>,
                               std::vector<double>, std::vector<std::string>, StoredTensor,
                               Subgraph, AttributeReference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct SourceNode {
  std::string name;  // Its first output's name, if it has none of its own.
  std::string type;  // With its domain in front, unless that is ONNX's own.
  // An empty name stands for an input or output that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  std::set<std::string> captures;  // Those of its subgraphs.
  std::string overload;            // Tells functions of one name apart.
};

using Port = DeclaredPort;

struct SourceGraph {
  std::vector<Port> inputs;  // Without those that have an initialiser.
  std::vector<Port> outputs;
  std::map<std::string, StoredTensor> initialisers;
  std::vector<SourceNode> nodes;
  std::set<std::string> captures;  // What a subgraph uses of the graphs around it.
};
std::vector<std::string> output_names(const SourceGraph& graph);

struct Function : SourceGraph {
  int64_t opset = 0;
  Attributes defaults;
};

struct Model : SourceGraph {
  std::string producer;
  int64_t opset = 0;
  std::map<std::string, std::string> metadata;
  std::map<std::pair<std::string, std::string>, Function> functions;  // By type and overload.
};
// Null unless the node calls one of the model's own functions.
const Function* find_function(const Model& model, const SourceNode& node);

// Errors name the file, or for bytes `in_memory`.
Model read_model(const std::filesystem::path& path, const ExternalData::Observer& observer = {});
Model read_model(std::span<const std::byte> bytes);

// Such as "float32" or "string", for an element type's number in ONNX.
std::string element_type_name(int64_t number);

}  // namespace gw::onnx
