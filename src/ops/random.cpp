#include "ops/random.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "base/error.h"
#include "base/random_key.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

// Odd and unrelated, so that no two near seeds, runs or trips add up to the same stream.
constexpr uint64_t seed_step = 0xd1342543de82ef95;
constexpr uint64_t run_step = 0x9e3779b97f4a7c15;
// SplitMix64's finaliser shifts and multiplies by these in turn.
constexpr std::array<std::pair<int, uint64_t>, 3> scrambling{
    {{30, 0xbf58476d1ce4e5b9}, {27, 0x94d049bb133111eb}, {31, 1}}};

// A double would round it.
Value exactly(Value like, uint64_t bits) {
  return constant(like.graph(),
                  Tensor::from_integers(like.dtype(), {}, Dims{static_cast<int64_t>(bits)}));
}

Value exclusive_or(Value lhs, Value rhs) { return pointwise(Fn::Xor, {lhs, rhs}); }
Value shift_left(Value x, int bits) { return pointwise(Fn::ShiftLeft, {x, exactly(x, bits)}); }
Value shift_right(Value x, int bits) { return pointwise(Fn::ShiftRight, {x, exactly(x, bits)}); }
Value rotate_left(Value x, int bits) {
  return either(shift_left(x, bits), shift_right(x, 32 - bits));
}
Words halves(Value x) { return {cast(x, DType::U32), cast(shift_right(x, 32), DType::U32)}; }

// 64 bits for each element. They are flat, so that fusion sees that the key's own arithmetic is
// done only once.
Words random_bits(Value stream, const Size& count) {
  return threefry(halves(stream), halves(stream.graph().add(Iota{count})));
}

// These give multiples of 2^-24 and 2^-53 in [0, 1), which their types hold exactly. Signed
// integers convert faster.
Value short_fraction(Value word) {
  return cast(cast(shift_right(word, 8), DType::I32), DType::F32) * 0x1p-24;
}
Value long_fraction(const Words& words) {
  const auto top = [](Value word, int bits) {
    return cast(cast(shift_right(word, 32 - bits), DType::I32), DType::F64);
  };
  return top(words[0], 27) * 0x1p-27 + top(words[1], 26) * 0x1p-53;
}

// In f64 for f64, and otherwise in f32.
Value fractions(Value stream, const Size& count, DType dtype) {
  if (!is_float(dtype)) fail("expected a float type, but found {}", long_name(dtype));
  const Words words = random_bits(stream, count);
  return dtype == DType::F64 ? long_fraction(words) : short_fraction(words[0]);
}

// Two that are independent. For f32, one block has bits enough for both.
std::array<Value, 2> fraction_pairs(Value stream, const Size& count, DType dtype) {
  if (compute_type(dtype) != DType::F32) {
    return {fractions(stream, count, dtype), fractions(negation(stream), count, dtype)};
  }
  const Words words = random_bits(stream, count);
  return {short_fraction(words[0]), short_fraction(words[1])};
}

double largest_below(DType dtype, double limit) {
  double step = std::numeric_limits<double>::min();
  while (round_to(dtype, limit - step) >= limit && std::isfinite(step)) step *= 2;
  return round_to(dtype, limit - step);
}

}  // namespace

Words threefry(const Words& key, const Words& counter) {
  constexpr int rounds = 20;
  constexpr std::array rotations{13, 15, 26, 6, 17, 29, 16, 24};
  const Value parity = exclusive_or(exclusive_or(key[0], key[1]), exactly(key[0], 0x1bd11bda));
  const std::array keys{key[0], key[1], parity};
  Value first = counter[0] + keys[0];
  Value second = counter[1] + keys[1];
  for (int round = 1; round <= rounds; ++round) {
    first = first + second;
    second = exclusive_or(rotate_left(second, rotations[(round - 1) % 8]), first);
    if (round % 4 != 0) continue;
    const int turn = round / 4;
    first = first + keys[turn % 3];
    second = second + (keys[(turn + 1) % 3] + turn);
  }
  return {first, second};
}

// u64[2], with an element for each of the key's seeds.
Value random_source(Graph& graph) {
  const Input input{std::string(random_key_name), {DType::U64, {RandomKey().size()}}};
  const bool has_key = !graph.inputs().empty() && *graph.inputs().back().as<Input>() == input;
  const Value key = has_key ? graph.inputs().back() : graph.add(input);
  return slice(key, 0, 0, 2) * exactly(key, seed_step) + pick(key, 0, 2) * exactly(key, run_step);
}

Value source_in_trip(Value source, Value trip) {
  for (const auto& [shift, factor] : scrambling) {
    source = exclusive_or(source, shift_right(source, shift)) * exactly(source, factor);
  }
  return source + (cast(trip, DType::U64) + 1) * exactly(source, seed_step);
}

uint64_t place_within(uint64_t place, uint64_t part) {
  place += (part + 1) * run_step;
  for (const auto& [shift, factor] : scrambling) place = (place ^ (place >> shift)) * factor;
  return place;
}

Value random_stream(Value source, uint64_t place, std::optional<uint64_t> seed) {
  const uint64_t offset = seed ? place_within(seed_step, *seed) : place;
  return pick(source, 0, seed ? 1 : 0) + exactly(source, offset);
}

Value random_uniform(Value stream, const Shape& shape, DType dtype, double low, double high) {
  const Value fraction = fractions(stream, product(shape), dtype);
  // The whole width may be more than the type holds.
  const bool is_wide = std::isinf(round_to(fraction.dtype(), high - low));
  Value x = is_wide ? fraction * high + (1 - fraction) * low : fraction * (high - low) + low;
  if (low < high) x = minimum(x, largest_below(dtype, high));
  return reshape(cast(x, dtype), shape);
}

// By the Box-Muller transform.
Value random_normal(Value stream, const Shape& shape, DType dtype, double mean, double deviation) {
  const auto [first, second] = fraction_pairs(stream, product(shape), dtype);
  const Value radius = sqrt(log(1 - first) * -2);
  const Value x = radius * pointwise(Fn::Cos, {second * (2 * std::numbers::pi)});
  return reshape(cast(x * deviation + mean, dtype), shape);
}

Value bernoulli(Value stream, Value probability) {
  const Value fraction = fractions(stream, probability.count(), probability.dtype());
  return less(reshape(fraction, probability.shape()), widened(probability));
}

// A draw's class is the number of running totals that it has reached.
Value multinomial(Value stream, Value logits, const Size& samples) {
  const Value x = widened(logits);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Value is_finite = less(abs(x), infinity);
  const Value top = reduce(Reduction::Max, select(is_finite, x, scalar_like(x, -infinity)), {1});
  const Value weights = select(is_finite, exp(x - top), scalar_like(x, 0));
  const Value totals = x.graph().add(Scan{Reduction::Sum, 1}, {cast(weights, DType::F64)});
  const Shape shape{x.size(0), samples};
  const Value draws = reshape(fractions(stream, product(shape), DType::F64), shape) *
                      reduce(Reduction::Max, totals, {1});
  const Value reached = less_equal(unsqueeze(totals, {1}), unsqueeze(draws, {2}));
  return reshape(reduce(Reduction::Sum, cast(reached, DType::I64), {2}), shape);
}

}  // namespace gw::ops
