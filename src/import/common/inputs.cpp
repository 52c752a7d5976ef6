#include "import/common/inputs.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/random_key.h"

namespace gw {
namespace {

using Ports = std::vector<DeclaredPort>;

std::string quoted_list(const std::vector<std::string>& names) {
  return names.empty() ? "none" : fmt::format("'{}'", fmt::join(names, "', '"));
}

void bind(Bindings& bindings, const std::string& name, int64_t value) {
  if (value < 0) fail("the size '{}' can't be {}", name, value);
  const int64_t bound = bindings.emplace(name, value).first->second;
  if (bound != value) fail("the size '{}' is set to both {} and {}", name, bound, value);
}

void bind_dims(const Ports& ports, const Bindings& dims, Bindings& bindings) {
  const std::vector<std::string> names = size_names(ports);
  for (const auto& [name, value] : dims) {
    if (std::ranges::count(names, name) == 0) {
      fail("there is no size named '{}'; the model has {}", name, quoted_list(names));
    }
    bind(bindings, name, value);
  }
}

void bind_shape(const Ports& ports, const std::string& name, const Dims& dims, Bindings& bindings) {
  const auto input = std::ranges::find(ports, name, &DeclaredPort::name);
  if (input == ports.end()) {
    std::vector<std::string> names;
    for (const DeclaredPort& port : ports) names.push_back(port.name);
    fail("there is no input named '{}'; the model has {}", name, quoted_list(names));
  }
  const Shape shape = input->shape.value_or(to_shape(dims));
  const auto suits = [](const Size& size, int64_t dim) {
    return dim >= 0 && (size.as_symbol() || size == dim);
  };
  if (!std::ranges::equal(shape, dims, suits)) {
    fail("input '{}' has the shape {}, so it can't be set to [{}]", name, to_string(shape),
         fmt::join(dims, ", "));
  }
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (const std::string* symbol = shape[axis].as_symbol()) bind(bindings, *symbol, dims[axis]);
  }
}

void bind_batch(const Ports& ports, int64_t batch, Bindings& bindings) {
  bool has_effect = false;
  for (const DeclaredPort& input : ports) {
    if (!input.shape || input.shape->empty()) continue;
    const Size& first = input.shape->front();
    if (const std::string* symbol = first.as_symbol()) bind(bindings, *symbol, batch);
    has_effect = has_effect || first.as_symbol() || first == batch;
  }
  if (!has_effect) fail("can't set the batch to {}: no input has a dynamic first axis", batch);
}

Shape shape_of(const DeclaredPort& input, const ImportOptions& options, const Bindings& bindings) {
  if (const auto given = options.shapes.find(input.name); given != options.shapes.end()) {
    return to_shape(given->second);
  }
  if (!input.shape) fail("input '{}' has no stated rank, so its shape must be given", input.name);
  Shape shape = *input.shape;
  for (Size& size : shape) {
    if (const std::string* symbol = size.as_symbol(); symbol && bindings.contains(*symbol)) {
      size = bindings.at(*symbol);
    }
  }
  return shape;
}

}  // namespace

std::vector<std::string> size_names(const Ports& ports) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const DeclaredPort& input : ports) {
    for (const Size& size : input.shape.value_or(Shape())) {
      const std::string* name = size.as_symbol();
      if (name && seen.insert(*name).second) names.push_back(*name);
    }
  }
  return names;
}

std::vector<Input> typed_inputs(const Ports& ports, const ImportOptions& options) {
  Bindings bindings;
  bind_dims(ports, options.dims, bindings);
  for (const auto& [name, dims] : options.shapes) bind_shape(ports, name, dims, bindings);
  for (const auto& [name, value] : options.values) bind_shape(ports, name, value.dims(), bindings);
  if (options.batch) bind_batch(ports, *options.batch, bindings);

  std::vector<Input> inputs;
  for (const DeclaredPort& input : ports) {
    if (input.name == random_key_name) fail("the input name '{}' is reserved", input.name);
    const std::optional<DType> dtype = parse_dtype(input.element_type);
    if (!dtype) {
      fail("input '{}' has the type {}, which isn't supported", input.name, input.element_type);
    }
    if (const auto given = options.values.find(input.name); given != options.values.end()) {
      if (given->second.dtype() == *dtype) continue;
      fail("input '{}' has the type {}, but its value is {}", input.name, input.element_type,
           long_name(given->second.dtype()));
    }
    inputs.push_back({input.name, {*dtype, shape_of(input, options, bindings)}});
  }
  return inputs;
}

}  // namespace gw
