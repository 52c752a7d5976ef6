#include "codegen/cpu/attention_codes.h"

#include "base/checked.h"
#include "codegen/cpu/scaled_weights.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

// A sum can't overflow if the values' codes are at most the first, and the weights' codes sum to at
// most the second, before their rounding.
constexpr double most_value_code = 8191;
constexpr double most_weight_codes = 260'000;
constexpr double least_scale = 0x1p-110;

// The low 16 bits of both, in one word.
Val pair_of(const Val& first, const Val& second) {
  const auto number = [&](int64_t value) { return first.builder->integer(DType::I32, value); };
  return apply(Fn::Or, {apply(Fn::And, {first, number(0xFFFF)}),
                        elementwise("arith.shli", {second, number(16)})});
}

Val as_float(const Val& bits) { return convert("arith.bitcast", bits, DType::F32); }

Val is_out_of_bounds(const Val& largest, const Val& balance) {
  const Val is_moderate =
      apply(Fn::And, {compare("olt", largest, real_like(largest, cpu::most_moderate)),
                      compare("ogt", largest, real_like(largest, 1 / cpu::most_moderate))});
  const Val is_narrow = compare("sge", balance, balance.builder->integer(DType::I32, 0));
  return apply(Fn::And, {compare("une", largest, real_like(largest, 0)),
                         apply(Fn::Not, {apply(Fn::And, {is_moderate, is_narrow})})});
}

}  // namespace

AttentionCodes::AttentionCodes(Frame& frame, const cpu::AttentionSchedule& schedule,
                               const Size& most_queries, int64_t columns)
    : builder_(frame.builder),
      schedule_(schedule.codes.value()),
      tile_(schedule_.tile),
      depth_(schedule_.scaling.depth),
      columns_(columns),
      block_keys_(schedule.block_keys),
      width_(tile_.panel_width()),
      rows_(frame, tile_, schedule_.scaling, 1),
      query_pitch_(ScaledRows::row_length(tile_, schedule_.scaling)),
      weight_pitch_(block_keys_ + frame.target.cache_line_bytes / 2),
      queries_(frame.scratch(DType::I16, most_queries * query_pitch_)),
      keys_(frame.scratch(DType::I16, block_keys_ * (depth_ + 2))),
      values_(frame.scratch(DType::I16, (block_keys_ + 2) * round_up(columns, width_))),
      value_scales_(frame.scratch(DType::F32, block_keys_)),
      weights_(frame.scratch(DType::I16, tile_.rows * weight_pitch_)) {}

void AttentionCodes::encode_queries(const Pointer& floats, const Size& count) const {
  builder_.loop(0, count, [&](const Size& row) {
    rows_.write(floats + row * depth_, 0, queries_ + row * query_pitch_);
  });
}

Val AttentionCodes::holds_queries(const Range& rows) const {
  const Val none = builder_.integer(DType::I32, 0);
  const Variable outliers = builder_.variable(none);
  builder_.loop(rows.first, rows.end(), [&](const Size& row) {
    outliers.set(outliers.get() +
                 load(BlockTrailer(queries_ + (row * query_pitch_ + depth_)).outlier_count));
  });
  return compare("eq", outliers.get(), none);
}

// A vector of keys, in a panel.
void AttentionCodes::encode_keys(const Pointer& floats, const Pointer& to,
                                 const Variable& fails) const {
  const Lanes lanes{tile_.lanes};
  const Instruction::Codes& form = tile_.instruction->facts.codes.value();
  const Variable bits = builder_.variable(zeros(builder_, DType::I32, lanes.width));
  const Variable squares = builder_.variable(zeros(builder_, DType::F32, lanes.width));
  builder_.loop(0, depth_, [&](const Size& row) {
    const Val x = load(floats + row * width_, lanes);
    bits.set(apply(Fn::Max, {magnitude_bits(x), bits.get()}));
    squares.set(multiply_add(x, x, squares.get()));
  });
  const Val largest = as_float(bits.get());
  const Val scale = larger(
      apply(Fn::Sqrt, {squares.get()}) * real_like(largest, 1 / cpu::longest_codes),
      larger(largest * real_like(largest, 1.0 / form.most_right), real_like(largest, least_scale)));
  const Val inverse = real_like(scale, 1) / scale;
  const Val near_largest = magnitude_bits(largest * real_like(largest, 1.0 / form.most_ratio));
  const Variable balance = builder_.variable(zeros(builder_, DType::I32, lanes.width));
  builder_.loop(0, depth_ / 2, [&](const Size& word) {
    const auto code = [&](int i) {
      const Val x = load(floats + (2 * word + i) * width_, lanes);
      balance.set(with_element(balance.get(), x, near_largest, cpu::near_eighths));
      return nearest_code(x, inverse);
    };
    const Val first = code(0);
    store(pair_of(first, code(1)), to + word * width_, lanes);
  });
  store(scale, retyped(to + depth_ / 2 * width_, DType::F32), lanes);
  fails.set(apply(Fn::Or, {fails.get(), any_lane(is_out_of_bounds(largest, balance.get()))}));
}

void AttentionCodes::measure_values(const Pointer& floats, const Size& key,
                                    const Variable& fails) const {
  std::vector<Val> row;
  Val bits = builder_.integer(DType::I32, 0);
  for (int64_t column = 0; column < columns_; column += tile_.lanes) {
    const Size place = (column / width_ * block_keys_ + key) * width_ + column % width_;
    bits = apply(Fn::Max,
                 {magnitude_bits(row.emplace_back(load(floats + place, {tile_.lanes}))), bits});
  }
  const Val largest = as_float(reduce_lanes(Fn::Max, bits));
  const Val near_largest = magnitude_bits(largest * real_like(largest, 1 / cpu::most_value_ratio));
  Val balance = zeros(builder_, DType::I32, tile_.lanes);
  for (const Val& x : row) balance = with_element(balance, x, near_largest, cpu::near_eighths);
  fails.set(
      apply(Fn::Or, {fails.get(), is_out_of_bounds(largest, reduce_lanes(Fn::Add, balance))}));
  store(largest, value_scales_ + key);
}

Pointer AttentionCodes::value_panel(const Size& column) const {
  return values_ + column * (block_keys_ + 2);
}

Val AttentionCodes::encode_keys_and_values(const Pointer& keys, const Pointer& values,
                                           const Size& count) const {
  const Lanes lanes{tile_.lanes};
  const Variable fails = builder_.variable(builder_.integer(DType::Bool, 0));
  builder_.loop(0, count, width_, [&](const Size& key) {
    builder_.loop(0, width_, tile_.lanes, [&](const Size& lane) {
      encode_keys(settle(keys + (key * depth_ + lane)),
                  retyped(keys_ + (key * (depth_ + 2) + 2 * lane), DType::I32), fails);
    });
  });

  builder_.loop(0, count, [&](const Size& key) { measure_values(values, key, fails); });
  const Val most = builder_.real(DType::F32, most_value_code);
  builder_.loop(0, count, 2, [&](const Size& key) {
    // After an odd count, the last key's partner is itself, with a weight of 0.
    const std::array<Size, 2> pair{key, builder_.let(min(key + 1, count - 1))};
    const auto inverse = [&](const Size& own) {
      return most / larger(load(value_scales_ + own), real_like(most, least_scale));
    };
    const std::array inverses{inverse(pair[0]), inverse(pair[1])};
    for (int64_t column = 0; column < columns_; column += tile_.lanes) {
      const int64_t first = column / width_ * width_;
      const auto code = [&](int i) {
        return nearest_code(
            load(values + (first * block_keys_ + pair[i] * width_ + column - first), lanes),
            inverses[i]);
      };
      const Val low = code(0);
      store(pair_of(low, code(1)),
            retyped(value_panel(first) + (key * width_ + 2 * (column - first)), DType::I32), lanes);
    }
  });
  for (int64_t column = 0; column < columns_; column += width_) {
    fill(retyped(value_panel(column) + block_keys_ * width_, DType::F32), width_,
         real_like(most, 1 / most_value_code), tile_.lanes);
  }
  return apply(Fn::Not, {fails.get()});
}

// A NaN reaches the result through the row's total.
void AttentionCodes::encode_weights(const Pointer& floats, const Size& count,
                                    const Size& row) const {
  const Lanes whole{tile_.lanes};
  const Val zero = builder_.real(DType::F32, 0);
  const Variable largest = builder_.variable(zeros(builder_, DType::I32, whole.width));
  const Variable total = builder_.variable(splat(zero, whole.width));
  for_each_vector(builder_, 0, count, whole.width, [&](const Size& key, const Lanes& lanes) {
    const Val weight =
        only_active(load(floats + key, whole) * load(value_scales_ + key, whole), lanes, zero);
    store(weight, floats + key, whole);
    largest.set(apply(Fn::Max, {convert("arith.bitcast", weight, DType::I32), largest.get()}));
    total.set(total.get() + weight);
  });
  const Val scale =
      larger(reduce_lanes(Fn::Add, total.get()) * real_like(zero, 1 / most_weight_codes),
             larger(as_float(reduce_lanes(Fn::Max, largest.get())) *
                        real_like(zero, 1.0 / (INT16_MAX - 1)),
                    real_like(zero, least_scale)));
  const Val inverse = real_like(zero, 1) / scale;
  // Beside one large weight, many small ones would all round down. Each lane rounds elsewhere.
  const Val offsets =
      multiply_add(cast(cast(builder_.lane_numbers(whole.width), DType::I32), DType::F32),
                   real_like(zero, 1.0 / whole.width), real_like(zero, 0.5 / whole.width - 0.5));
  const Pointer codes = settle(weights_ + row * weight_pitch_);
  builder_.loop(0, count, whole.width, [&](const Size& key) {
    const Val steps = multiply_add(load(floats + key, whole), inverse, offsets);
    store(cast(nearest_code(steps, real_like(zero, 1)), DType::I16), codes + key, whole);
  });
  store(scale, BlockTrailer(codes + block_keys_).scale);
}

TileProduct AttentionCodes::scores(const Size& first_query, int height, const Size& key) const {
  TileProduct product{.panel = keys_ + key * (depth_ + 2), .depth = {{0, 1}, depth_}};
  for (int row = 0; row < height; ++row)
    product.lhs.push_back(queries_ + (first_query + row) * query_pitch_);
  return product;
}

TileProduct AttentionCodes::sums(int height, const Size& keys, const Size& column) const {
  TileProduct product{.panel = value_panel(column), .depth = {{0, 1}, round_up(keys, 2)}};
  product.depth.scales_after = block_keys_;
  for (int row = 0; row < height; ++row) product.lhs.push_back(weights_ + row * weight_pitch_);
  return product;
}

}  // namespace gw::codegen
