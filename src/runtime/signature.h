// Checks a caller's tensors against a model's inputs, and takes the values of sizes from them.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "base/tensor.h"
#include "format/plan.h"

namespace gw {

using NamedTensors = std::map<std::string, Tensor>;

// Such as `float32[batch, 3]`.
std::string describe_type(DType dtype, const Shape& shape);
// Such as `'x' float32[batch, 3], 'y' int64[]`.
std::string describe(std::span<const TensorInfo> ports);

// `role` is "input" or "output". An unknown name is an Error that lists the known ones.
size_t find_port(std::span<const TensorInfo> ports, std::string_view name, std::string_view role);

// Throws Error unless the type, the rank and the constant sizes are those of `input`.
void check_input(const TensorInfo& input, DType dtype, std::span<const int64_t> dims);

[[noreturn]] void fail_missing_input(const TensorInfo& input);

// The values of symbols, and what gave each its value.
class SizeBinder {
 public:
  // These throw an Error that names both origins if a symbol already has another value.
  void bind(const std::string& symbol, int64_t value, const std::string& origin);
  // `dims` must have passed check_input.
  void bind(const TensorInfo& input, std::span<const int64_t> dims,
            std::string_view role = "input");

  const Bindings& bindings() const { return bindings_; }

 private:
  Bindings bindings_;
  std::map<std::string, std::string> origins_;
};

// Makes all of the checks above on a complete set of inputs.
Bindings bind_inputs(std::span<const TensorInfo> inputs, const NamedTensors& tensors);

}  // namespace gw
