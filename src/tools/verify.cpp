#include "tools/verify.h"

#include <algorithm>

#include "base/error.h"
#include "reference/interpreter.h"

namespace gw {
namespace {

std::vector<std::string> names_of(const std::vector<TensorInfo>& ports) {
  std::vector<std::string> names(ports.size());
  std::ranges::transform(ports, names.begin(), &TensorInfo::name);
  return names;
}

NamedTensors outputs_of(Model& model, const NamedTensors& inputs) {
  return name_outputs(model, model.runner()(inputs));
}

NamedTensors reference_outputs(const Model& model, const NamedTensors& inputs,
                               const VerifyOptions& options) {
  if (!options.source) {
    if (!model.is_source()) {
      fail(
          "{}: a compiled model has no graph to interpret. Name its source with --source MODEL, "
          "or give the right outputs with --expect WANT.npz",
          model.name());
    }
    if (model.options().backend == Backend::Reference) {
      fail("--target reference would compare the reference with itself. Add --expect WANT.npz");
    }
    return name_outputs(model, interpret(model.graph(), inputs, {.progress = model.progress()}));
  }
  if (options.source->is_weld()) {
    fail("{}: --source needs a source model, but this one is compiled", options.source->name());
  }
  ModelOptions like_model{.import = {.outputs = names_of(model.outputs())},
                          .compile = {.progress = model.progress()},
                          .backend = Backend::Reference};
  for (const auto& [name, tensor] : inputs) like_model.import.shapes[name] = tensor.dims();
  Model source(*options.source, like_model);
  return outputs_of(source, inputs);
}

// Adds the expected tensors that aren't outputs to `got`, and returns all names in graph order.
// Exposing a tensor changes what is fused, so the outputs still come from the model as it is.
std::vector<std::string> add_inner_tensors(const Model& model, const NamedTensors& inputs,
                                           const NamedTensors& expected, NamedTensors& got) {
  ModelOptions options = model.options();
  options.import.outputs.clear();
  for (const auto& [name, tensor] : expected) options.import.outputs.push_back(name);
  Model opened(model.source(), options);
  got.merge(outputs_of(opened, inputs));

  std::vector<Output> outputs = opened.graph().outputs();
  std::ranges::sort(outputs, {}, [](const Output& output) { return output.value.id(); });
  std::vector<std::string> order(outputs.size());
  std::ranges::transform(outputs, order.begin(), &Output::name);
  return order;
}

}  // namespace

const Verification::Check* Verification::first_failure() const {
  const auto found =
      std::ranges::find(checks, false, [](const Check& check) { return check.difference.passed; });
  return found == checks.end() ? nullptr : &*found;
}

Verification verify(Model& model, const NamedTensors& inputs, const VerifyOptions& options) {
  if (options.bisect) model.require_source("--bisect");
  if (options.expected && options.expected->empty()) fail("--expect: the file holds no arrays");
  bind_inputs(model.inputs(), inputs);
  const NamedTensors want =
      options.expected ? *options.expected : reference_outputs(model, inputs, options);
  NamedTensors got = outputs_of(model, inputs);

  Verification verification;
  std::vector<std::string> order;
  for (const std::string& name : names_of(model.outputs())) {
    (want.contains(name) ? order : verification.unchecked).push_back(name);
  }
  for (const auto& [name, tensor] : want) {
    if (got.contains(name)) continue;
    if (!model.is_source()) {
      fail(
          "{}: there is no output named '{}', and only a source model shows its inner tensors. "
          "The outputs are: {}",
          model.name(), name, describe(model.outputs()));
    }
    order = add_inner_tensors(model, inputs, want, got);
  }
  for (const std::string& name : order) {
    verification.checks.push_back(
        {name, difference(got.at(name), want.at(name), options.tolerance)});
  }
  if (options.bisect) {
    verification.bisection = bisect(model.graph(), model.compilation(), model.program(), inputs,
                                    options.tolerance, model.progress());
  }
  return verification;
}

}  // namespace gw
