#include "reference/control.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace gw::reference {
namespace {

// With no trips, a size that only the body could give is 0.
Tensor stack(std::vector<Tensor> slices, const Type& type, bool is_joined,
             const Bindings& bindings) {
  if (slices.empty()) {
    const auto value = [&](const std::string& name) {
      return Size(bindings.contains(name) ? bindings.at(name) : 0);
    };
    Dims dims{0};
    for (size_t axis = 1; axis < type.shape.size(); ++axis)
      dims.push_back(substitute(type.shape[axis], value).constant());
    return {type.dtype, dims};
  }
  for (Tensor& slice : slices) {
    Dims rows = slice.dims();
    if (!is_joined) rows.insert(rows.begin(), 1);
    slice = slice.reshaped(rows);
  }
  Dims dims = slices[0].dims();
  dims[0] = 0;
  for (const Tensor& slice : slices) {
    if (!std::equal(dims.begin() + 1, dims.end(), slice.dims().begin() + 1))
      fail("the values that a loop stacks change their sizes");
    dims[0] += slice.dims()[0];
  }
  return concatenated(slices, 0, dims);
}

std::vector<Tensor> run_loop(const Loop& loop, Operands operands, const Bindings& bindings,
                             const Progress& progress) {
  std::vector<Tensor> arguments(operands.begin() + 1, operands.end());
  std::vector<std::vector<Tensor>> slices(loop.results.size() - loop.carried);
  bool go_on = operands[1].integer_at(0) != 0;
  for (int64_t trip = 0; go_on && trip < operands[0].integer_at(0); ++trip) {
    arguments[0] = Tensor::from_integers(DType::I64, {}, {&trip, 1});
    const std::vector<Tensor> outputs = run_body(*loop.bodies[0], arguments, bindings, progress);
    go_on = outputs[0].integer_at(0) != 0;
    std::copy_n(outputs.begin() + 1, loop.carried, arguments.begin() + 1);
    for (size_t i = 0; i < slices.size(); ++i) slices[i].push_back(outputs[1 + loop.carried + i]);
  }
  std::vector<Tensor> results(arguments.begin() + 1, arguments.begin() + 1 + loop.carried);
  for (const std::vector<Tensor>& each : slices) {
    const bool is_joined = results.size() + loop.joined >= loop.results.size();
    results.push_back(stack(each, loop.results[results.size()], is_joined, bindings));
  }
  return results;
}

}  // namespace

std::vector<Tensor> run_control(const Op& op, Operands operands, Bindings& bindings,
                                const Progress& progress) {
  const Control& control = *control_of(op);
  const auto* loop = std::get_if<Loop>(&op);
  std::vector<Tensor> results =
      loop ? run_loop(*loop, operands, bindings, progress)
           : run_body(*control.bodies[operands[0].integer_at(0) != 0 ? 0 : 1], operands.subspan(1),
                      bindings, progress);
  for (size_t i = 0; i < results.size(); ++i) {
    const Shape& shape = control.results[i].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const std::string* symbol = shape[axis].as_symbol())
        bindings.emplace(*symbol, results[i].dims()[axis]);
    }
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (evaluate(control.results[i].shape, bindings) == results[i].dims()) continue;
    fail("result {}: expected the sizes {}, but got [{}]", i, to_string(control.results[i].shape),
         fmt::join(results[i].dims(), ", "));
  }
  return results;
}

}  // namespace gw::reference
