// A graph that ONNX Runtime shows us, as plain structs. Their handles last only for that call.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "provider/ort.h"

namespace gw::provider {

struct HostAxis {
  int64_t size;  // Negative if it is dynamic.
  std::string name;
};

struct HostValue {
  std::string name;  // Empty for an input or output that is left out.
  ONNXType kind = ONNX_TYPE_UNKNOWN;
  int element_type = 0;
  std::optional<std::vector<HostAxis>> shape;
  // An initialiser that a run may override isn't constant.
  bool is_constant = false;
  const OrtValueInfo* handle = nullptr;

  // Of an initialiser.
  TensorView contents() const;
};

struct HostGraph;

struct HostNode {
  std::string name;  // Its first output's, if it has none of its own, as in the importer.
  std::string domain;
  std::string type;
  std::vector<HostValue> inputs;
  std::vector<HostValue> outputs;
  std::vector<HostValue> captures;  // What its subgraphs use of the graphs around them.
  std::vector<HostGraph> subgraphs;
  bool is_taken = false;  // By some provider.
  const OrtNode* handle = nullptr;

  // The inputs that are given, and the captures.
  std::vector<const HostValue*> reads() const;
};

struct HostGraph {
  std::string attribute;  // The one that holds a subgraph.
  std::vector<HostValue> inputs;
  std::vector<HostValue> outputs;
  std::vector<HostValue> initialisers;
  std::vector<HostNode> nodes;  // Each comes after those that it reads from.
  const OrtGraph* handle = nullptr;
};

HostGraph read_graph(const OrtGraph* graph);
HostNode read_node(const OrtNode* node);

// By domain.
std::vector<std::pair<std::string, int64_t>> operator_sets(const OrtGraph* graph);

// The bytes of an attribute of numbers or text. In a list of texts, each ends with a zero.
std::string attribute_bytes(const OrtOpAttr* attribute, OrtOpAttrType type);

}  // namespace gw::provider
