// What a user can choose when a model is imported, whatever its format.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/progress.h"
#include "base/size.h"
#include "base/tensor.h"

namespace gw {

struct ImportOptions {
  // These fix sizes. An unknown name is an Error that lists the model's own.
  std::map<std::string, Dims> shapes;  // By input name.
  Bindings dims;                       // By size name.
  std::optional<int64_t> batch;        // Each input's dynamic first axis.
  // Tensors to give instead of the model's outputs.
  std::vector<std::string> outputs;
  // These inputs become constants, and are no inputs of the graph.
  std::map<std::string, Tensor> values;
  // Operators write into their caches as into shared buffers: rows that hold no position stay as
  // they are, where they would become zeros.
  bool keeps_caches = false;
  // Beside chosen `outputs`, those of an ONNX model whose names start with "present".
  bool keeps_presents = false;
  // These fix nothing, but settle what would otherwise be assumed: the shapes of some inputs in a
  // run that must work, and what that run found in place of earlier assumptions.
  std::map<std::string, Dims> examples;
  Bindings findings;
  // Called before each file of external data is read, with its location as the model states it.
  std::function<void(const std::string& location)> before_reading;
  Progress progress = ignore_progress;
};

// An operator needs a constant, such as an axis, that follows from these inputs. The import gets
// further with their values in ImportOptions.
class ValuesNeeded : public Error {
 public:
  ValuesNeeded(const std::string& message, std::vector<std::string> names)
      : Error(message), inputs(std::move(names)) {}
  std::vector<std::string> inputs;
};

}  // namespace gw
