// What a user can choose when a model is imported, whatever its format.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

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
};

}  // namespace gw
