#include "tools/tune/sample_inputs.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "runtime/context.h"
#include "tools/model/inputs.h"

namespace gw {
namespace {

using NamedSizes = decltype(ImportOptions::dims);

// Lengths of text, sides of images, and then smaller ones for models that have a limit.
constexpr std::array<int64_t, 4> typical_lengths{128, 224, 32, 1};

// A batch is 1, and every other open size is `length`.
NamedSizes typical_sizes(const std::vector<TensorInfo>& inputs, int64_t length) {
  NamedSizes sizes;
  for (const std::string& name : size_names(inputs)) sizes[name] = length;
  for (const TensorInfo& input : inputs) {
    const std::string* first = input.shape.size() > 1 ? input.axis_name(0) : nullptr;
    if (first && sizes.contains(*first)) sizes[*first] = 1;
  }
  return sizes;
}

std::vector<ImportOptions> sizes_to_try(const std::vector<TensorInfo>& inputs,
                                        const ImportOptions& options) {
  std::vector<ImportOptions> attempts;
  if (!options.examples.empty()) attempts.push_back({.shapes = options.examples});
  for (const int64_t length : typical_lengths) {
    const NamedSizes sizes = typical_sizes(inputs, length);
    attempts.push_back({.dims = sizes});
    // One size may be the sum of two others, as a decoder's mask covers its past and its tokens.
    for (const auto& [name, size] : sizes) {
      attempts.push_back({.dims = sizes});
      attempts.back().dims[name] = 2 * size;
    }
  }
  return attempts;
}

NamedTensors inputs_that_run(const Program& program, const ImportOptions& sizes,
                             const ModelOptions& options) {
  Model model(program, {.import = sizes, .compile = {.progress = options.compile.progress}});
  NamedTensors inputs = make_inputs(model, {options.tune->given, options.tune->fills, 0});
  model.runner(model.options().random_state_for_checks())(inputs);
  return inputs;
}

}  // namespace

NamedTensors sample_inputs(const Program& program, const ModelOptions& options) {
  const std::vector<TensorInfo>& inputs = program.plan().inputs;
  const std::vector<std::string> open = size_names(inputs);
  if (open.empty() || !options.tune->given.empty()) return inputs_that_run(program, {}, options);
  std::string first_failure;
  for (const ImportOptions& sizes : sizes_to_try(inputs, options.import)) {
    try {
      return inputs_that_run(program, sizes, options);
    } catch (const Error& error) {
      if (first_failure.empty()) first_failure = error.what();
    }
  }
  fail(
      "tuning has to run the model, which refuses typical values for the sizes {}. Set them with "
      "--dim, --shape or --batch. The first refusal: {}",
      fmt::join(open, ", "), first_failure);
}

}  // namespace gw
