// How a value passes from each run of a model to the next.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/size.h"

namespace gw {

// A graph or a plan with states has further inputs after its public ones, and as many further
// outputs. First comes one for each state, and then come the buffers of each state in turn.
struct State {
  enum class Update : uint8_t {
    Replace,
    ReplaceUnlessEmpty,  // An output with no elements leaves the state as it was.
    Overwrite,           // The output is the input's own memory, with some rows changed.
    // The state's input and output only bear its sizes, followed by a 0. Its rows lie at the start
    // of buffers that are longer along the axis, each of which is an input and an output at once.
    Append,
  };
  Update update = Update::Replace;
  std::string output;       // The name of the model's own.
  std::optional<int> axis;  // Along which it starts empty and grows.
  Shape first;              // Its sizes before the first run, which follow from the inputs'.
  // Where it is appended to: one buffer of elements, or one of codes and one of their scales,
  // each of which serves a whole line along the last axis.
  int buffers = 0;
  Size room;  // The most rows that it can have after a run.
  // Where it is replaced unless empty: whether a new value may depend on the old one.
  bool follows_from_itself = false;
};

inline size_t port_count(std::span<const State> states) {
  size_t count = states.size();
  for (const State& state : states) count += state.buffers;
  return count;
}

// The code of a row's largest magnitude, where a state is stored as bytes.
inline constexpr int largest_state_code = 127;

}  // namespace gw
