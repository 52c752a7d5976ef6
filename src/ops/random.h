// Random numbers as pointwise functions of a key and of each element's position. They fuse like any
// other formula, and don't depend on how the work is cut into tasks.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "graph/graph.h"

namespace gw::ops {

// Threefry-2x32 with 20 rounds (Salmon and others, 2011). The words are u32, and broadcast.
using Words = std::array<Value, 2>;
Words threefry(const Words& key, const Words& counter);

// What all nodes draw from in one run. It adds the graph's hidden input, if that is missing.
Value random_source(Graph& graph);
// What they draw from in one trip of a loop. `trip` is an i64 scalar.
Value source_in_trip(Value source, Value trip);

// A number for one of the parts of `place`, such as a node of a graph.
uint64_t place_within(uint64_t place, uint64_t part);
// The u64 scalar that decides what one node draws. Nodes with equal seeds draw alike, as in ONNX
// Runtime and TensorFlow, and the others differ by their places.
Value random_stream(Value source, uint64_t place, std::optional<uint64_t> seed);

// In [low, high), also after rounding to `dtype`.
Value random_uniform(Value stream, const Shape& shape, DType dtype, double low, double high);
Value random_normal(Value stream, const Shape& shape, DType dtype, double mean, double deviation);
// A bool that is true with each element's probability.
Value bernoulli(Value stream, Value probability);
// i64[rows, samples]: classes drawn from [rows, classes] of log-probabilities, which needn't be
// normalised. One that isn't finite is never drawn.
Value multinomial(Value stream, Value logits, const Size& samples);

}  // namespace gw::ops
