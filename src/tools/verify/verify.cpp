#include "tools/verify/verify.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "passes/optimise.h"
#include "tools/model/inputs.h"
#include "tools/verify/rounded_operands.h"
#include "tools/verify/roundings.h"

namespace gw {
namespace {

std::vector<std::string> names_of(const std::vector<TensorInfo>& ports) {
  std::vector<std::string> names(ports.size());
  std::ranges::transform(ports, names.begin(), &TensorInfo::name);
  return names;
}

NamedTensors outputs_of(Model& model, const NamedTensors& inputs) {
  return name_outputs(model, model.runner(model.options().random_state_for_checks())(inputs));
}

// The lossy options that the model was compiled with, or will be.
Recipe recipe_of(Model& model) {
  if (model.options().backend == Backend::Reference) return {};
  return parse_recipe(model.plan().lossy);
}

// The coarsest arithmetic that the option `compute` has led to, if it has rounded anything.
std::optional<Compute> product_rounding_of(Model& model) {
  const std::optional<Compute> asked = recipe_of(model).compute;
  if (!asked) return std::nullopt;
  Compute coarsest = Compute::Fp32;
  for_each_launch(model.plan(), [&](const Launch& launch) {
    coarsest = std::max(coarsest, parse_compute("a kernel's arithmetic", launch.compute));
  });
  // Products of bytes that the model itself has are exact.
  coarsest = std::min(coarsest, *asked);
  return coarsest == Compute::Fp32 ? std::nullopt : std::optional(coarsest);
}

// A state that is stored smaller rounds attention's operands much as that option does.
std::optional<Compute> rounding_of(Model& model) {
  const std::optional<DType> stored = recipe_of(model).state_type;
  return std::max(product_rounding_of(model),
                  stored ? std::optional(compute_of(stored)) : std::nullopt);
}

struct Wanted {
  NamedTensors outputs;
  NamedTensors original;  // Those without the lossy options, if there are any.
  NamedTensors rounded;   // Those with the products' operands rounded, if they may be.
};

Wanted interpreted(const Model& source, const NamedTensors& given, Model& compiled) {
  const Graph& graph = source.graph();
  const NamedTensors inputs = source.with_states(given);
  const auto outputs_by = [&](const Graph& form, const InterpretOptions& options) {
    return name_outputs(source, source.without_states(interpret(form, inputs, options)));
  };
  Wanted wanted{outputs_by(graph, following_roundings(graph, inputs, source.options()))};
  const InterpretOptions plain{.progress = source.progress(),
                               .random = source.options().random_state_for_checks()};
  const Recipe recipe = recipe_of(compiled);
  if (const Graph* original = source.original_graph()) {
    wanted.original = outputs_by(*original, plain);
  } else if (recipe.compute || recipe.state_type) {
    wanted.original = wanted.outputs;
  }
  if (product_rounding_of(compiled)) {
    wanted.rounded = outputs_by(
        with_rounded_operands(optimise(graph, source.progress()), recipe.compute.value()), plain);
  }
  return wanted;
}

Wanted reference_outputs(Model& model, const NamedTensors& inputs, const VerifyOptions& options) {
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
    return interpreted(model, inputs, model);
  }
  if (options.source->is_weld()) {
    fail("{}: --source needs a source model, but this one is compiled", options.source->name());
  }
  ModelOptions like_model{.import = {.outputs = names_of(model.outputs())},
                          .compile = {.progress = model.progress()},
                          .load = model.options().load,
                          .random_seed = model.options().random_seed};
  // The source has no states, so that it takes all of its inputs' sizes as fixed.
  const NamedTensors all = model.with_states(inputs);
  for (const auto& [name, tensor] : all) like_model.import.shapes[name] = tensor.dims();
  for (const State& state : model.states()) like_model.import.outputs.push_back(state.output);
  like_model.import.keeps_caches = !model.states().empty();
  like_model.last = model.is_source() ? model.options().last : model.plan().last;
  Model source(*options.source, like_model);
  make_inputs(source, {.given = all});  // This settles the ranks that depend on values.
  if (const Recipe recipe = recipe_of(model); recipe.weights || recipe.ranges) source.apply(recipe);
  Wanted wanted = interpreted(source, all, model);
  for (const State& state : model.states()) wanted.outputs.erase(state.output);
  return wanted;
}

// Elements that are equal, or both NaN, add nothing.
double drift_between(const Tensor& got, const Tensor& original) {
  if (got.dims() != original.dims()) return std::numeric_limits<double>::infinity();
  double distance = 0;
  double length = 0;
  for (int64_t i = 0; i < got.count(); ++i) {
    const double found = got.double_at(i);
    const double wanted = original.double_at(i);
    if (std::isfinite(wanted)) length += wanted * wanted;
    if (found == wanted || (std::isnan(found) && std::isnan(wanted))) continue;
    if (!std::isfinite(found - wanted)) return std::numeric_limits<double>::infinity();
    distance += (found - wanted) * (found - wanted);
  }
  return distance == 0 ? 0 : std::sqrt(distance / length);
}

// Adds the expected tensors that aren't outputs to `got`, and returns all names in graph order.
// Exposing a tensor changes what is fused, so the outputs still come from the model as it is.
std::vector<std::string> add_inner_tensors(const Model& model, const NamedTensors& inputs,
                                           const NamedTensors& expected, NamedTensors& got) {
  ModelOptions options = model.options();
  options.tune.reset();
  options.state = {};
  std::erase_if(options.last, [&](const std::string& name) { return !expected.contains(name); });
  options.import.outputs.clear();
  for (const auto& [name, tensor] : expected) options.import.outputs.push_back(name);
  Model opened(model.source(), options);
  got.merge(outputs_of(opened, model.with_states(inputs)));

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
  if (options.bisect && !model.states().empty())
    fail("--bisect compares kernels with the model's own graph, so leave out --state");
  model.bind(inputs);
  const auto [want, original, rounded] =
      options.expected ? Wanted{*options.expected} : reference_outputs(model, inputs, options);
  if (options.max_drift && original.empty()) {
    fail(
        "a limit on the drift needs a lossy option, and the reference in place of expected arrays");
  }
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
  const std::optional<Compute> rounding = rounding_of(model);
  Tolerance widest = options.tolerance;
  for (const std::string& name : order) {
    Tolerance tolerance = options.tolerance;
    if (rounding && !tolerance.tol) {
      const Tensor& exact = want.at(name);
      const double simulated =
          rounded.contains(name) ? difference(rounded.at(name), exact).error : 0;
      tolerance.tol =
          std::max(default_tolerance(exact.dtype()), tolerance_for(*rounding, simulated));
      widest.tol = std::max(widest.tol, tolerance.tol);
    }
    Verification::Check check{name, difference(got.at(name), want.at(name), tolerance)};
    if (original.contains(name)) check.drift = drift_between(got.at(name), original.at(name));
    if (options.max_drift && check.difference.passed && check.drift > options.max_drift) {
      check.difference.passed = false;
      check.difference.detail =
          fmt::format("the drift is over the limit of {}", *options.max_drift);
    }
    const bool has_own_limit = options.max_drift || options.tolerance.tol;
    if (rounding && !has_own_limit && check.difference.passed &&
        drift_between(got.at(name), want.at(name)) > most_drift_for(*rounding)) {
      check.difference.passed = false;
      check.difference.detail = fmt::format("{} arithmetic moves it by more than {} of its length",
                                            to_string(*rounding), most_drift_for(*rounding));
    }
    verification.checks.push_back(std::move(check));
  }
  if (options.bisect) {
    if (!model.compilation().package.fallbacks.empty())
      fail("--bisect is for one architecture, but --arch names several");
    verification.bisection = bisect(model.graph(), model.compilation(), model.program(), inputs,
                                    widest, model.options());
  }
  return verification;
}

}  // namespace gw
