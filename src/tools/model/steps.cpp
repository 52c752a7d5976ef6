#include "tools/model/steps.h"

#include <algorithm>

#include "runtime/stream.h"

namespace gw {
namespace {

constexpr int64_t tuned_prompt = 128;
// For the open sizes that belong to no step, such as the length of an encoder's output.
constexpr int64_t other_size = 128;
// Few vocabularies are smaller.
constexpr int64_t token_bound = 10;

bool has_in_name(const TensorInfo& input, std::string_view word) {
  return input.name.find(word) != std::string::npos;
}

bool covers_the_past(const TensorInfo& input) {
  return has_in_name(input, "mask") && !has_in_name(input, "encoder");
}

int64_t size_for(const TensorInfo& input, size_t axis, const Step& step, bool has_time_first) {
  const size_t rank = input.shape.size();
  if (has_in_name(input, "cache_position")) return step.fresh;
  if (axis == 0 && !has_time_first) return 1;
  if (covers_the_past(input)) return axis + 1 == rank ? step.past + step.fresh : step.fresh;
  return has_in_name(input, "encoder") ? other_size : step.fresh;
}

// Nothing for an input whose name tells nothing.
std::optional<int64_t> usual_element(const TensorInfo& input, int64_t position, const Step& step) {
  if (has_in_name(input, "mask")) return is_float(input.dtype) && input.shape.size() > 2 ? 0 : 1;
  if (has_in_name(input, "position")) return step.past + position;
  if (has_in_name(input, "use_cache")) return step.past > 0 ? 1 : 0;
  if (has_in_name(input, "seqlens_k")) return step.past + step.fresh - 1;
  if (has_in_name(input, "total_seq")) return step.past + step.fresh;
  if (has_in_name(input, "past_seq")) return step.past;
  if (is_float(input.dtype)) return std::nullopt;
  return input.dtype == DType::Bool ? 0 : (step.past + position) % token_bound;
}

}  // namespace

bool has_growing_state(const Model& model) {
  return std::ranges::any_of(model.states(),
                             [](const State& state) { return state.axis.has_value(); });
}

NamedTensors step_inputs(const Model& model, const InputOptions& options, const Step& step) {
  Bindings sizes = given_sizes(model, options);
  std::set<std::string> batches;
  for (const State& state : model.states()) {
    for (const Size& size : state.first) collect_symbols(size, batches);
  }
  for (const TensorInfo& input : model.inputs()) {
    const std::string* second = input.shape.size() > 1 ? input.shape[1].as_symbol() : nullptr;
    const std::string* first = input.shape.empty() ? nullptr : input.shape[0].as_symbol();
    const bool has_time_first =
        second && batches.contains(*second) && !(first && batches.contains(*first));
    if (has_time_first) sizes.emplace(*second, 1);
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (const std::string* symbol = input.shape[axis].as_symbol())
        sizes.emplace(*symbol, size_for(input, axis, step, has_time_first));
    }
  }
  NamedTensors inputs = options.given;
  for (const TensorInfo& input : model.inputs()) {
    if (inputs.contains(input.name)) continue;
    const Dims dims = evaluate(input.shape, sizes);
    Tensor& tensor = inputs[input.name] = made_up(input, dims, options);
    if (options.fills.contains(input.name) || !usual_element(input, 0, step)) continue;
    for (int64_t i = 0; i < tensor.count(); ++i) {
      const int64_t position = dims.empty() ? 0 : i % dims.back();
      tensor.set_double(i, static_cast<double>(usual_element(input, position, step).value()));
    }
  }
  return inputs;
}

NamedTensors inputs_to_tune_on(const Model& model, const std::vector<TensorInfo>& ports) {
  const TuneOptions& tune = model.options().tune.value();
  NamedTensors inputs =
      model.with_states(step_inputs(model, {tune.given, tune.fills, 0}, {0, tuned_prompt}));
  Bindings sizes = model.bind(inputs);
  auto buffer = ports.begin() + std::ssize(model.inputs()) + std::ssize(model.states());
  for (const State& state : model.states()) {
    if (state.buffers > 0)
      sizes[*buffer->shape[state.axis.value()].as_symbol()] = evaluate(state.room, sizes);
    buffer += state.buffers;
  }
  for (const TensorInfo& port : std::span(ports).subspan(model.inputs().size()))
    inputs[port.name] = Tensor(port.dtype, evaluate(port.shape, sizes));
  return inputs;
}

}  // namespace gw
