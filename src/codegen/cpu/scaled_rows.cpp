#include "codegen/cpu/scaled_rows.h"

#include <bit>

#include "codegen/cpu/scaled_weights.h"
#include "codegen/cpu/shared_function.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "schedule/cpu/scaling.h"

namespace gw::codegen {
namespace {

// Turns one block of floats into codes, and takes out its largest elements until the rest allow it.
class BlockEncoder {
 public:
  BlockEncoder(const Instruction::Codes& form, int lanes, int64_t length, const Pointer& floats,
               const Pointer& codes, const Pointer& outliers, const Size& first_outlier)
      : builder_(*floats.builder),
        form_(form),
        lanes_(lanes),
        length_(length),
        floats_(floats),
        codes_(codes),
        trailer_(codes + length),
        outliers_(outliers + 2 * first_outlier),
        count_(builder_.variable(number(0))),
        largest_(builder_.variable(number(0))) {
    store(cast(builder_.index(first_outlier), DType::I32), trailer_.first_outlier);
  }

  void emit() {
    builder_.loop_while([&] { return try_to_encode(); }, [&] { take_out_largest(); });
    store(count_.get(), trailer_.outlier_count);
  }

 private:
  Val number(int64_t value) const { return builder_.integer(DType::I32, value); }
  Val real(double value) const { return builder_.real(DType::F32, value); }
  Val bits_of(float value) const { return number(std::bit_cast<int32_t>(value)); }
  Val is_tiny() const { return compare("slt", largest_.get(), bits_of(1 / cpu::most_moderate)); }

  // Two vectors at a time where that fits, which halves the chains of dependent operations.
  void for_each(const std::function<void(const Val&, const Size&)>& visit, int width) const {
    builder_.loop(0, length_, width,
                  [&](const Size& at) { visit(load(floats_ + at, {width}), at); });
  }
  int width() const { return length_ % (int64_t{2} * lanes_) == 0 ? 2 * lanes_ : lanes_; }

  Val find_scale() {
    const bool can_overflow = form_.most_left > INT8_MAX;
    const Variable largest = builder_.variable(zeros(builder_, DType::I32, width()));
    const Variable squares = builder_.variable(zeros(builder_, DType::F32, width()));
    const auto measure = [&](const Val& x, const Size&) {
      largest.set(apply(Fn::Max, {magnitude_bits(x), largest.get()}));
      if (can_overflow) squares.set(multiply_add(x, x, squares.get()));
    };
    for_each(measure, width());
    largest_.set(reduce_lanes(Fn::Max, largest.get()));
    Val scale = convert("arith.bitcast", largest_.get(), DType::F32) * real(1.0 / form_.most_left);
    if (can_overflow) {
      const Val length = apply(Fn::Sqrt, {reduce_lanes(Fn::Add, squares.get())});
      scale = larger(length * real(1 / cpu::longest_codes), scale);
    }
    return select(is_tiny(), real(1), scale);
  }

  // Gives whether it failed.
  Val try_to_encode() {
    const Val scale = find_scale();
    const Val inverse = real(1) / scale;
    const Val near_largest =
        convert("arith.bitcast",
                convert("arith.bitcast", largest_.get(), DType::F32) * real(1.0 / form_.most_ratio),
                DType::I32);
    const Variable balance = builder_.variable(zeros(builder_, DType::I32, width()));
    const Variable total = builder_.variable(zeros(builder_, DType::I32, width()));
    const auto encode = [&](const Val& x, const Size& at) {
      const Val code = nearest_code(x, inverse);
      store(cast(code, codes_.dtype), codes_ + at, {width()});
      if (form_.right_offset != 0) total.set(total.get() + code);
      balance.set(with_element(balance.get(), x, near_largest, 8 / cpu::typical_share));
    };
    for_each(encode, width());
    store(scale, trailer_.scale);
    if (form_.right_offset != 0) {
      const Val codes =
          reduce_lanes(Fn::Add, total.get()) - number(static_cast<int32_t>(length_ * code_bias));
      store(codes * number(-form_.right_offset), trailer_.start);
    }
    const Val is_huge = compare("sge", largest_.get(), bits_of(cpu::most_moderate));
    const Val is_wide = compare("slt", reduce_lanes(Fn::Add, balance.get()), number(0));
    return select(is_tiny(), compare("ne", largest_.get(), number(0)),
                  apply(Fn::Or, {is_huge, is_wide}));
  }

  void take_out_largest() {
    const Val band =
        convert("arith.bitcast", largest_.get(), DType::F32) * real(1 / cpu::outlier_band);
    const Val least =
        select(is_tiny(), number(1), magnitude_bits(smaller(band, real(cpu::most_moderate))));
    const auto is_taken = [&](const Val& x) { return compare("sge", magnitude_bits(x), least); };
    const auto look = [&](const Val& vector, const Size& first) {
      const Variable left = builder_.variable(lane_bits(is_taken(vector)));
      builder_.loop_while([&] { return compare("ne", left.get(), number(0)); },
                          [&] {
                            const Val lane = elementwise("math.cttz", {left.get()});
                            take_out(first + builder_.symbol_for(cast(lane, DType::I64)));
                            left.set(apply(Fn::And, {left.get(), left.get() - number(1)}));
                          });
    };
    for_each(look, width());
  }

  void take_out(const Size& position) {
    const Pointer entry = outliers_ + 2 * builder_.symbol_for(cast(count_.get(), DType::I64));
    store(cast(builder_.index(position), DType::I32), entry);
    store(load(floats_ + position), retyped(entry + 1, DType::F32));
    store(real(0), floats_ + position);
    count_.set(count_.get() + number(1));
  }

  Builder& builder_;
  const Instruction::Codes& form_;
  int lanes_;
  int64_t length_;
  Pointer floats_;
  Pointer codes_;
  BlockTrailer trailer_;
  Pointer outliers_;
  Variable count_;
  Variable largest_;  // The bits of the largest magnitude that is left.
};

PackedWeight packed_factors(const cpu::Scaling& scaling) {
  const auto copy = [factors = scaling.factors](std::span<std::byte> to) {
    std::ranges::copy(std::as_bytes(std::span(*factors)), to.data());
  };
  return {"factors " + factors_key(scaling), scaling.factors->size() * sizeof(float), copy};
}

}  // namespace

Val magnitude_bits(const Val& x) {
  return apply(Fn::And, {convert("arith.bitcast", x, DType::I32),
                         x.builder->integer(DType::I32, 0x7FFF'FFFF)});
}

Val with_element(const Val& balance, const Val& x, const Val& near_largest, int eighths) {
  const auto number = [&](int64_t value) { return x.builder->integer(DType::I32, value); };
  const Val size = magnitude_bits(x);
  const Val less = select(compare("eq", size, number(0)), balance, balance - number(eighths));
  return select(compare("sge", size, near_largest), less + number(8), less);
}

BlockTrailer::BlockTrailer(const Pointer& end_of_codes)
    : scale(retyped(end_of_codes, DType::F32)),
      start(retyped(scale, DType::I32) + 1),
      first_outlier(start + 1),
      outlier_count(start + 2) {}

ScaledRows::ScaledRows(Frame& frame, const cpu::Tile& tile, const cpu::Scaling& scaling,
                       const Size& most_rows, std::optional<int> right_offset)
    : frame_(frame),
      tile_(tile),
      scaling_(scaling),
      form_(tile.instruction->facts.codes.value()),
      block_(frame.scratch(DType::F32, scaling.length)),
      outliers_(frame.scratch(DType::I32, most_rows * 2 * scaling.blocks * scaling.length)) {
  form_.right_offset = right_offset.value_or(form_.right_offset);
  if (scaling.factors) factors_ = frame.weight(packed_factors(scaling), DType::F32);
}

void ScaledRows::write(const Pointer& floats, const Size& number, const Pointer& to) const {
  SharedFunction function(frame_);
  Builder& builder = function.builder;
  const Pointer from = function.pass(floats);
  const std::optional<Pointer> factors =
      factors_ ? std::optional(function.pass(*factors_)) : std::nullopt;
  const Pointer block = function.pass(block_);
  const Pointer codes = function.pass(to);
  const Pointer outliers = function.pass(outliers_);
  const Size first_block = function.pass(number * scaling_.blocks);
  const int64_t length = scaling_.length;
  const bool is_padded = scaling_.blocks * length > scaling_.depth;

  builder.loop(0, scaling_.blocks, [&](const Size& place) {
    const Size first = place * length;
    if (is_padded) fill(block, length, builder.real(DType::F32, 0), tile_.lanes);
    const Size count =
        is_padded ? builder.let(max(min(scaling_.depth - first, length), 0)) : length;
    for_each_vector(builder, 0, count, tile_.lanes, [&](const Size& at, const Lanes& lanes) {
      const Val x = load(from + (first + at), lanes);
      store(factors ? x * load(*factors + (first + at), lanes) : x, block + at, lanes);
    });
    BlockEncoder(form_, tile_.lanes, length, block,
                 settle(codes + place * block_pitch(tile_, scaling_)), outliers,
                 (first_block + place) * length)
        .emit();
  });
  function.call();
}

}  // namespace gw::codegen
