#include "tools/model/chosen_sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/error.h"

namespace gw {
namespace {

void for_each_named_axis(const std::vector<TensorInfo>& inputs,
                         const std::function<void(const std::string&, const Size&)>& visit) {
  for (const TensorInfo& input : inputs) {
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (const std::string* name = input.axis_name(axis)) visit(*name, input.shape[axis]);
    }
  }
}

void bind_batch(const std::vector<TensorInfo>& inputs, int64_t batch, SizeBinder& binder) {
  bool applies = false;
  for (const TensorInfo& input : inputs) {
    if (input.shape.empty()) continue;
    const std::string* symbol = input.shape[0].as_symbol();
    if (symbol) binder.bind(*symbol, batch, "--batch");
    applies = applies || symbol || input.shape[0] == batch;
  }
  if (!applies) {
    fail("--batch {}: no input has a dynamic first axis. The inputs are: {}", batch,
         describe(inputs));
  }
}

void bind_named(const std::vector<TensorInfo>& inputs, const std::string& wanted, int64_t value,
                SizeBinder& binder) {
  bool applies = false;
  for_each_named_axis(inputs, [&](const std::string& name, const Size& size) {
    if (name != wanted) return;
    if (const std::string* symbol = size.as_symbol()) binder.bind(*symbol, value, "--dim");
    if (size.is_constant() && size != value)
      fail("--dim {}={}: that size must be {}", name, value, size.constant());
    applies = true;
  });
  if (applies) return;
  const std::vector<std::string> known = size_names(inputs);
  fail("the model has no size named '{}'. {}", wanted,
       known.empty() ? "All of its sizes are fixed"
                     : fmt::format("Its sizes are: {}", fmt::join(known, ", ")));
}

}  // namespace

SizeBinder choose_sizes(const std::vector<TensorInfo>& inputs, const ImportOptions& options) {
  SizeBinder binder;
  for (const auto& [name, dims] : options.shapes) {
    const TensorInfo& input = inputs[find_port(inputs, name, "input")];
    check_input(input, input.dtype, dims);
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const std::string* symbol = input.shape[axis].as_symbol();
      if (symbol) binder.bind(*symbol, dims[axis], fmt::format("--shape {}", name));
    }
  }
  for (const auto& [name, value] : options.dims) bind_named(inputs, name, value, binder);
  if (options.batch) bind_batch(inputs, *options.batch, binder);
  return binder;
}

Bindings spread_by_name(const std::vector<TensorInfo>& inputs, Bindings bindings) {
  Bindings by_name;
  for_each_named_axis(inputs, [&](const std::string& name, const Size& size) {
    if (is_known(size, bindings)) by_name.emplace(name, evaluate(size, bindings));
  });
  for_each_named_axis(inputs, [&](const std::string& name, const Size& size) {
    if (size.as_symbol() && by_name.contains(name))
      bindings.emplace(*size.as_symbol(), by_name.at(name));
  });
  return bindings;
}

std::vector<std::string> size_names(const std::vector<TensorInfo>& inputs,
                                    const Bindings& bindings) {
  std::set<std::string> names;
  for_each_named_axis(inputs, [&](const std::string& name, const Size& size) {
    if (!is_known(size, bindings)) names.insert(name);
  });
  return {names.begin(), names.end()};
}

}  // namespace gw
