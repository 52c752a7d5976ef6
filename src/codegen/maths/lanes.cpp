// What moves values between a vector's lanes.
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "base/error.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

// Each round interleaves the first half of the vectors with the second.
void transpose_by_interleaving(std::span<Val> vectors) {
  const int lanes = static_cast<int>(vectors.size());
  for (int round = 1; round < lanes; round *= 2) {
    const std::vector<Val> before(vectors.begin(), vectors.end());
    for (int row = 0; row < lanes; ++row) {
      std::vector<int> picks(lanes);
      for (int lane = 0; lane < lanes; ++lane)
        picks[lane] = lane % 2 * lanes + (row % 2 * lanes + lane) / 2;
      vectors[row] = pick_lanes(before[row / 2], before[(row + lanes) / 2], picks);
    }
  }
}

}  // namespace

Val splat(const Val& value, int lanes) {
  if (value.lanes == lanes) return value;
  ensure(value.lanes == 1, "vectors of different widths meet");
  return value.builder->define(value.dtype, lanes,
                               fmt::format("vector.broadcast {} : {} to {}", value.name,
                                           value.type(), type_name(value.dtype, lanes)));
}

Val zeros(Builder& builder, DType dtype, int lanes) {
  return splat(is_float(dtype) ? builder.real(dtype, 0) : builder.integer(dtype, 0), lanes);
}

Val lane_of(const Val& vector, const Size& lane) {
  if (vector.lanes == 1) return vector;
  Builder& builder = *vector.builder;
  if (builder.abilities.is_gpu && !lane.is_constant()) {  // Registers can't be indexed.
    Val picked = lane_of(vector, 0);
    for (int other = 1; other < vector.lanes; ++other)
      picked = select(builder.equal(lane, other).value, lane_of(vector, other), picked);
    return picked;
  }
  return vector.builder->define(vector.dtype, 1,
                                fmt::format("llvm.extractelement {}[{} : i64] : {}", vector.name,
                                            vector.builder->index(lane).name, vector.type()));
}

Val with_lane(const Val& vector, const Size& lane, const Val& scalar) {
  if (vector.lanes == 1) return scalar;
  Builder& builder = *vector.builder;
  if (builder.abilities.is_gpu && !lane.is_constant())
    return select(compare("eq", builder.lane_numbers(vector.lanes), builder.index(lane)), scalar,
                  vector);
  return vector.builder->define(
      vector.dtype, vector.lanes,
      fmt::format("llvm.insertelement {}, {}[{} : i64] : {}", scalar.name, vector.name,
                  vector.builder->index(lane).name, vector.type()));
}

Val pick_lanes(const Val& first, const Val& second, const std::vector<int>& picks) {
  if (picks.size() == 1)
    return lane_of(picks[0] < first.lanes ? first : second, picks[0] % first.lanes);
  return first.builder->define(
      first.dtype, static_cast<int>(picks.size()),
      fmt::format("vector.shuffle {}, {} [{}] : {}, {}", first.name, second.name,
                  fmt::join(picks, ", "), first.type(), second.type()));
}

Val lanes_from(const Val& vector, int first, int count) {
  std::vector<int> picks(count);
  std::iota(picks.begin(), picks.end(), first);
  return pick_lanes(vector, vector, picks);
}

Val join_lanes(const Val& first, const Val& second) {
  if (first.lanes == 1) return with_lane(splat(first, 2), 1, second);
  std::vector<int> picks(first.lanes + second.lanes);
  std::iota(picks.begin(), picks.end(), 0);
  return pick_lanes(first, second, picks);
}

// Tests for NaN are made once, beside the chain of comparisons and not within it.
Val reduce_lanes(Fn fn, Val vector) {
  const bool is_extreme = is_float(vector.dtype) && (fn == Fn::Max || fn == Fn::Min);
  const Val has_nan = is_extreme ? any_lane(apply(Fn::IsNan, {vector})) : Val();
  while (vector.lanes > 1) {
    const int half = vector.lanes / 2;
    const Val low = lanes_from(vector, 0, half);
    const Val high = lanes_from(vector, half, half);
    vector = !is_extreme     ? apply(fn, {low, high})
             : fn == Fn::Max ? larger(low, high)
                             : smaller(low, high);
  }
  return is_extreme ? select(has_nan, real_like(vector, NAN), vector) : vector;
}

Val any_lane(const Val& vector) {
  if (vector.lanes == 1) return vector;
  if (vector.builder->abilities.is_gpu) return reduce_lanes(Fn::Or, vector);
  return vector.builder->define(
      DType::Bool, 1,
      fmt::format(R"("llvm.intr.vector.reduce.or"({}) : ({}) -> i1)", vector.name, vector.type()));
}

Val lane_bits(const Val& vector) {
  Builder& builder = *vector.builder;
  Val bits = builder.define(
      DType::I32, 1,
      fmt::format("llvm.bitcast {} : {} to i{}", vector.name, vector.type(), vector.lanes));
  if (vector.lanes == 32) return bits;
  return builder.define(DType::I32, 1,
                        fmt::format("llvm.zext {} : i{} to i32", bits.name, vector.lanes));
}

Val permute_lanes(const Val& vector, const Val& picks) {
  const char* name = vector.lanes == 16 ? "x86.avx512.permvar.si.512" : "x86.avx2.permd";
  const Val words = reinterpret(vector, DType::I32);
  return reinterpret(
      call_intrinsic(name, {words, cast(picks, DType::I32)}, DType::I32, vector.lanes),
      vector.dtype);
}

// Swaps the off-diagonal blocks of each size in turn.
void transpose_lanes(std::span<Val> vectors) {
  // Every CPU interleaves bytes in one instruction, but few can swap their blocks so.
  if (byte_width(vectors[0].dtype) == 1) return transpose_by_interleaving(vectors);
  const int lanes = static_cast<int>(vectors.size());
  for (int block = lanes / 2; block > 0; block /= 2) {
    std::vector<int> low(lanes);
    std::vector<int> high(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      low[lane] = (lane & block) != 0 ? lanes + lane - block : lane;
      high[lane] = low[lane] + block;
    }
    for (int row = 0; row < lanes; ++row) {
      if ((row & block) != 0) continue;
      const Val upper = pick_lanes(vectors[row], vectors[row + block], low);
      vectors[row + block] = pick_lanes(vectors[row], vectors[row + block], high);
      vectors[row] = upper;
    }
  }
}

}  // namespace gw::codegen
