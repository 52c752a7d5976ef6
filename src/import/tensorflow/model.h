// A GraphDef as plain structs, so that the rest of the importer needs no protobuf.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/tensor.h"

namespace gw::tensorflow {

struct ElementType {
  std::string name;  // Such as "float32" or "string".
};

struct StatedShape {
  std::optional<Dims> dims;  // An unknown size is -1. Nothing if the rank is unknown.
};

// Decoded only when it is used, so a model with odd types can still be described.
struct StoredTensor {
  Dims dims;
  int64_t byte_size = 0;
  // A vector of the first elements, of which the last repeats to fill the tensor.
  std::function<Tensor()> load;
};

// The monostate stands for every kind of attribute that no operator reads.
using Attribute = std::variant<std::monostate, int64_t, double, bool, std::string, Dims,
                               ElementType, StatedShape, StoredTensor>;

// One of a node's outputs.
struct TensorId {
  size_t node;
  size_t output = 0;
  bool operator==(const TensorId&) const = default;
};

struct SourceNode {
  std::string name;
  std::string type;
  std::vector<TensorId> inputs;
  std::vector<size_t> controls;  // Nodes that run before it, but give it no tensor.
  std::map<std::string, Attribute, std::less<>> attributes;

  // Null unless the attribute is there and of this kind.
  template <typename Kind>
  const Kind* find(std::string_view attribute) const {
    const auto found = attributes.find(attribute);
    return found == attributes.end() ? nullptr : std::get_if<Kind>(&found->second);
  }
};

struct Model {
  int64_t version = 0;  // Of the GraphDef format.
  std::vector<SourceNode> nodes;
  std::map<std::string, size_t, std::less<>> positions;  // Of the nodes, by name.

  // Takes "node" or "node:1".
  std::optional<TensorId> find(std::string_view tensor) const;
  std::string name_of(TensorId tensor) const;
};

// Errors name the file, or for bytes `in_memory`.
Model read_model(const std::filesystem::path& path);
Model read_model(std::span<const std::byte> bytes);

// Such as "node 'block2/conv' (Conv2D)".
std::string describe(const SourceNode& node);
// Throws Error if we don't have the type.
DType to_dtype(const ElementType& type);

}  // namespace gw::tensorflow
