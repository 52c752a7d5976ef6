// Images whose channels lie in separate planes, as a model's inputs and outputs mostly do. Most
// anchors run their lanes along the channels, and so leave the transposing to a loop of its own.
#pragma once

#include <set>

#include "fusion/kernel.h"

namespace gw {

// With so few channels, lanes along them are mostly idle.
inline constexpr int64_t few_channels = 4;

// Whether the value is a transpose that brings another axis to the end.
bool moves_lanes(Value value);
// Whether an image is such a transpose, or has only one channel.
bool lies_in_planes(Value image);
// Whether a window, or a convolution that loses little by it, can run on planes.
bool can_run_on_planes(Value anchor);
// Whether an anchor had better write planes itself.
bool prefers_planes(Value anchor);

// Whether some of a formula's loads go element by element along its last axis.
bool loads_crosswise(const Formula& formula);

// Whether an anchor's results lie in planes, or have too few channels to fill a wide vector.
bool may_write_planes(Value anchor, const Formula& epilogue);

// The input without the spatial axes at its end that it doesn't extend along, with the last ones
// joined if the window doesn't slide along them, and with at least two. Also the first of the
// anchor's axes that make up a line.
std::pair<SlidingInput, int> with_long_lines(Value anchor, const Geometry& geometry);

// The transposes from which gathers pick many whole pixels.
std::set<Value> gathered_transposes(const Graph& graph);

}  // namespace gw
