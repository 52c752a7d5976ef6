#include "format/state_check.h"

#include <algorithm>

#include "base/error.h"

namespace gw {
namespace {

bool suits(const State& state, const TensorInfo& input, const TensorInfo& output,
           std::span<const TensorInfo> buffers) {
  const bool appends = state.update == State::Update::Append;
  const size_t rank = state.first.size();
  if (input.shape.size() != rank + appends || output.shape.size() != input.shape.size() ||
      input.dtype != output.dtype || (state.axis && *state.axis >= rank))
    return false;
  const auto has_rank = [&](const TensorInfo& buffer) { return buffer.shape.size() == rank; };
  return appends ? state.axis && !buffers.empty() && std::ranges::all_of(buffers, has_rank)
                 : buffers.empty();
}

bool are_well_formed(const Plan& plan) {
  const auto has_few_buffers = [](const State& state) {
    return state.buffers >= 0 && state.buffers <= 2;
  };
  if (!std::ranges::all_of(plan.states, has_few_buffers)) return false;
  const size_t count = port_count(plan.states);
  if (count > std::min(plan.inputs.size(), plan.outputs.size())) return false;
  const auto inputs = std::span(plan.inputs).last(count);
  const auto outputs = std::span(plan.outputs).last(count);
  size_t next_buffer = plan.states.size();
  for (size_t index = 0; index < plan.states.size(); ++index) {
    const State& state = plan.states[index];
    if (!suits(state, inputs[index], outputs[index], inputs.subspan(next_buffer, state.buffers)))
      return false;
    next_buffer += state.buffers;
  }
  return true;
}

}  // namespace

void check_states(const Plan& plan) {
  if (!are_well_formed(plan)) fail("the plan has a state whose ports don't suit it");
}

}  // namespace gw
