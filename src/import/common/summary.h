// A description of a model, for `inspect`.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "import/common/inputs.h"

namespace gw {

enum class ModelFormat : uint8_t { Onnx, TensorFlow };

// What a model declares, which can be read even if it can't be imported.
struct ModelSummary {
  struct Port {
    std::string name;
    std::string element_type;  // Such as "float32" or "string".
    std::optional<std::vector<std::string>>
        sizes;  // Numbers or names. Nothing if the rank is unknown.
  };
  ModelFormat format = ModelFormat::Onnx;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<std::string> size_names;
  std::map<std::string, std::string> metadata;
  std::string producer;
  int64_t opset = 0;  // For TensorFlow, the GraphDef's version.
  int64_t weight_bytes = 0;
  std::map<std::string, int64_t> operator_counts;
  std::vector<std::string> unsupported;
};

ModelSummary::Port summarise_port(const DeclaredPort& port);

}  // namespace gw
