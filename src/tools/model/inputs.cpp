#include "tools/model/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <random>

#include "base/error.h"
#include "graph/verify.h"

namespace gw {
namespace {

template <typename Number>
std::optional<Number> parse(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// A scalar of the type, if the text is a value that the type can hold.
std::optional<Tensor> parse_scalar(DType dtype, std::string_view text) {
  Tensor scalar(dtype, {});
  if (dtype == DType::Bool && (text == "true" || text == "false"))
    text = text == "true" ? "1" : "0";
  const std::optional<double> real = parse<double>(text);
  if (!real) return std::nullopt;
  scalar.set_double(0, *real);
  if (is_float(dtype)) {
    return std::isinf(scalar.double_at(0)) == std::isinf(*real) ? std::optional(scalar)
                                                                : std::nullopt;
  }
  // A double would round integers above 2^53.
  if (const auto exact = parse<int64_t>(text)) scalar.set_integer(0, *exact);
  if (const auto exact = parse<uint64_t>(text)) scalar.set_integer(0, static_cast<int64_t>(*exact));
  return scalar.double_at(0) == *real ? std::optional(scalar) : std::nullopt;
}

Tensor repeated(const Tensor& scalar, const Dims& dims) {
  Tensor tensor(scalar.dtype(), dims);
  for (size_t at = 0; at < tensor.byte_size(); at += scalar.byte_size()) {
    std::copy_n(scalar.data(), scalar.byte_size(), tensor.mutable_data() + at);
  }
  return tensor;
}

Tensor filled(const TensorInfo& input, const Dims& dims, const std::string& text) {
  const std::optional<Tensor> scalar = parse_scalar(input.dtype, text);
  if (!scalar) {
    fail("input '{}': expected a {} value to fill it with, but found '{}'", input.name,
         long_name(input.dtype), text);
  }
  return repeated(*scalar, dims);
}

// Depends on the name, not the position, so that giving one input doesn't change the others.
// Integers and bools are below `bound`.
Tensor drawn(const TensorInfo& input, const Dims& dims, uint64_t seed, uint64_t bound) {
  const std::string key = fmt::format("{} {}", seed, input.name);
  const auto bytes = std::span(reinterpret_cast<const uint8_t*>(key.data()), key.size());
  std::seed_seq sequence(bytes.begin(), bytes.end());
  std::mt19937_64 random(sequence);
  Tensor tensor(input.dtype, dims);
  const bool is_real = is_float(input.dtype);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    tensor.set_double(i, is_real ? static_cast<double>(random() >> 40) * 0x1p-23 - 1
                                 : static_cast<double>(random() % bound));
  }
  return tensor;
}

Dims dims_to_make(const Model& model, const TensorInfo& input, const Bindings& bindings) {
  for (const std::string& name : size_names({input}, bindings)) {
    fail(
        "can't make up input '{}' {}: the size '{}' has no value. Set it with --dim {}=N, --shape "
        "or --batch. The model's open sizes are: {}",
        input.name, describe_type(input.dtype, input.named_shape()), name, name,
        fmt::join(size_names(model.inputs()), ", "));
  }
  return evaluate(input.shape, bindings);
}

// An input that may be huge is no index: it may be a mask, so it gets 0 and 1. Bytes, which are
// usually pixels, and indices get the widest range that the model accepts.
void draw_integers(const TensorInfo& input, uint64_t seed, const Runner& run,
                   NamedTensors& inputs) {
  const Tensor zeros = inputs.at(input.name);
  const auto accepts = [&](const Tensor& candidate) {
    inputs[input.name] = candidate;
    try {
      run(inputs);
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  const Tensor huge = Tensor::from_doubles(input.dtype, {}, std::array{0x1p20});
  if (byte_width(input.dtype) > 1 && accepts(repeated(huge, zeros.dims()))) {
    inputs[input.name] = drawn(input, zeros.dims(), seed, 2);
    return;
  }
  for (const uint64_t bound : {100, 10, 2}) {
    if (accepts(drawn(input, zeros.dims(), seed, bound))) return;
  }
  inputs[input.name] = zeros;
}

NamedTensors completed(Model& model, const InputOptions& options) {
  const Bindings bindings = given_sizes(model, options);
  if (model.is_source()) check_requirements(model.graph(), bindings);
  NamedTensors inputs = options.given;
  std::vector<TensorInfo> integers;
  for (const TensorInfo& input : model.inputs()) {
    if (inputs.contains(input.name)) continue;
    const auto fill = options.fills.find(input.name);
    if (fill == options.fills.end() && !options.seed) {
      fail(
          "input '{0}' is missing: expected {1}. Give it with --inputs FILE.npz, --input {0}=FILE "
          "or --fill {0}=VALUE",
          input.name, describe_type(input.dtype, input.named_shape()));
    }
    const Dims dims = dims_to_make(model, input, bindings);
    if (fill == options.fills.end() && is_integer(input.dtype)) {
      inputs[input.name] = Tensor(input.dtype, dims);
      integers.push_back(input);
    } else {
      inputs[input.name] = made_up(input, dims, options);
    }
  }
  for (const TensorInfo& input : integers) {
    draw_integers(input, *options.seed, model.runner(model.options().random_state_for_checks()),
                  inputs);
  }
  return inputs;
}

}  // namespace

Bindings given_sizes(const Model& model, const InputOptions& options) {
  std::vector<TensorInfo> declared = model.inputs();
  for (const auto& [name, text] : options.fills) {
    find_port(declared, name, "input");
    if (options.given.contains(name)) fail("input '{}' is both given and filled", name);
  }
  std::ranges::copy(model.state_ports(), std::back_inserter(declared));
  SizeBinder binder = model.chosen_sizes();
  for (const auto& [name, tensor] : options.given) {
    const TensorInfo& input = declared[find_port(declared, name, "input")];
    check_input(input, tensor.dtype(), tensor.dims());
    binder.bind(input, tensor.dims());
  }
  return spread_by_name(declared, binder.bindings());
}

Tensor made_up(const TensorInfo& input, const Dims& dims, const InputOptions& options) {
  const auto fill = options.fills.find(input.name);
  return fill == options.fills.end() ? drawn(input, dims, options.seed.value_or(0), 2)
                                     : filled(input, dims, fill->second);
}

NamedTensors make_inputs(Model& model, const InputOptions& options) {
  while (true) {
    try {
      NamedTensors inputs =
          assuming(model.assumptions(), [&] { return completed(model, options); });
      // Only a run shows whether a rank was guessed right.
      if (!model.assumptions().of_ranks.empty())
        model.runner(model.options().random_state_for_checks())(inputs);
      return inputs;
    } catch (const BrokenAssumption& broken) {
      model.reconsider(options.given, broken);
    }
  }
}

}  // namespace gw
