#include "runtime/signature.h"

#include <algorithm>

#include "base/error.h"

namespace gw {

std::string describe_type(DType dtype, const Shape& shape) {
  return fmt::format("{}{}", long_name(dtype), to_string(shape));
}

std::string describe(std::span<const TensorInfo> ports) {
  std::string text;
  for (const TensorInfo& port : ports) {
    text += fmt::format("{}'{}' {}", text.empty() ? "" : ", ", port.name,
                        describe_type(port.dtype, port.named_shape()));
  }
  return ports.empty() ? "none" : text;
}

size_t find_port(std::span<const TensorInfo> ports, std::string_view name, std::string_view role) {
  const auto found = std::ranges::find(ports, name, &TensorInfo::name);
  if (found == ports.end()) {
    fail("the model has no {0} named '{1}'. Its {0}s are: {2}", role, name, describe(ports));
  }
  return found - ports.begin();
}

void check_input(const TensorInfo& input, DType dtype, std::span<const int64_t> dims) {
  if (dtype != input.dtype) {
    fail(
        "input '{0}': expected {1} elements, but found {2}. Convert the array first, in NumPy "
        "with .astype('{1}')",
        input.name, long_name(input.dtype), long_name(dtype));
  }
  const auto suits = [](const Size& size, int64_t dim) {
    return size.is_constant() ? size.offset() == dim : dim >= 0;
  };
  if (std::ranges::equal(input.shape, dims, suits)) return;
  const std::string message =
      fmt::format("input '{}': expected the shape {}, but found {}", input.name,
                  to_string(input.named_shape()), to_string(to_shape(dims)));
  bool is_open = dims.size() == input.shape.size();
  for (size_t axis = 0; is_open && axis < dims.size(); ++axis)
    is_open = dims[axis] >= 0 && (input.axis_name(axis) || input.shape[axis] == dims[axis]);
  if (is_open) throw OpenSizeError(message);
  throw SizeError(message);
}

void fail_missing_input(const TensorInfo& input) {
  fail("input '{}' is missing: expected {}", input.name,
       describe_type(input.dtype, input.named_shape()));
}

void SizeBinder::bind(const std::string& symbol, int64_t value, const std::string& origin) {
  const int64_t bound = bindings_.emplace(symbol, value).first->second;
  const std::string& first_origin = origins_.emplace(symbol, origin).first->second;
  if (bound != value) {
    throw OpenSizeError(fmt::format("the size '{}' is {} in {}, but {} in {}", symbol, bound,
                                    first_origin, value, origin));
  }
}

void SizeBinder::bind(const TensorInfo& input, std::span<const int64_t> dims,
                      std::string_view role) {
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const std::string* symbol = input.shape[axis].as_symbol();
    if (!symbol) continue;
    if (const auto known = bindings_.find(*symbol);
        known == bindings_.end() || known->second != dims[axis])
      bind(*symbol, dims[axis], fmt::format("{} '{}' (axis {})", role, input.name, axis));
  }
}

Bindings bind_inputs(std::span<const TensorInfo> inputs, const NamedTensors& tensors) {
  for (const auto& [name, tensor] : tensors) {
    check_input(inputs[find_port(inputs, name, "input")], tensor.dtype(), tensor.dims());
  }
  SizeBinder binder;
  for (const TensorInfo& input : inputs) {
    const auto found = tensors.find(input.name);
    if (found == tensors.end()) fail_missing_input(input);
    binder.bind(input, found->second.dims());
  }
  return binder.bindings();
}

}  // namespace gw
