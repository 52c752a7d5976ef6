// What an ONNX file says about itself, word for word, whether or not it can be imported.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace gw::onnx {

struct Declaration {
  struct Axis {
    std::optional<int64_t> size;
    std::string name;
    std::string denotation;
  };
  struct Port {
    std::string name;
    int element_type = 0;                    // ONNX's number, or 0 if no tensor type is stated.
    std::optional<std::vector<Axis>> shape;  // Nothing if the rank isn't stated.
  };

  int64_t format_version = 0;
  std::optional<int64_t> version;
  std::string producer_name;
  std::string domain;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  std::map<std::string, std::string> metadata;
  std::vector<Port> inputs;  // With those that have an initialiser.
  std::vector<Port> outputs;
  std::vector<Port> initialisers;
  bool has_external_data = false;
};

// Nothing if the bytes aren't an ONNX model.
std::optional<Declaration> read_declaration(std::span<const std::byte> bytes);

}  // namespace gw::onnx
