#include "codegen/cpu/weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "codegen/cpu/half_scales.h"
#include "codegen/cpu/scaled_weights.h"
#include "codegen/maths/arithmetic.h"
#include "schedule/cpu/weights.h"

namespace gw::codegen {
namespace {

// The one number that the views' tensors hold, or 0 if there are none.
std::optional<double> common_number(std::span<const ConstantView> views) {
  std::optional<double> number;
  for (const ConstantView& view : views) {
    for (int64_t i = 0; i < view.tensor.count(); ++i) {
      if (number && *number != view.tensor.double_at(i)) return std::nullopt;
      number = view.tensor.double_at(i);
    }
  }
  return number.value_or(0);
}

// code - zero, for the lowest 4 bits of each word. The table folds to a constant.
Val look_up_nibbles(const Val& words, DType dtype, double zero) {
  Builder& builder = *words.builder;
  const Val sign = builder.integer(DType::I64, dtype == DType::I4 ? 8 : 0);
  const Val codes = apply(Fn::Xor, {builder.lane_numbers(words.lanes), sign}) - sign;
  const Val table = cast(codes, DType::F32) - builder.real(DType::F32, zero);
  return call_intrinsic("x86.avx512.permvar.sf.512", {table, words}, DType::F32, words.lanes);
}

Tensor rounded_to_bf16(const Tensor& floats) {
  if (floats.dtype() == DType::BF16) return floats;
  Tensor rounded(DType::BF16, floats.dims());
  for (int64_t i = 0; i < floats.count(); ++i) rounded.set_double(i, floats.double_at(i));
  return rounded;
}

// Otherwise a centred code is read as the top byte of a word, which one shuffle can make of it.
constexpr double top_byte_value = 0x1p24;

}  // namespace

Weights::Weights(Frame& frame, std::span<const Formula> matrices,
                 const cpu::ProductSchedule& schedule, int64_t groups, int64_t segments)
    : target_(frame.target), schedule_(schedule), tile_(schedule.tile) {
  cpu::ConstantWeights weights = cpu::constant_weights(matrices, frame.storages).value();
  rows_together_ = weights.rows_together();
  stack_ = weights.stack;
  groups *= stack_.count;
  const bool is_stored = schedule.right == cpu::RightOperand::Stored;
  if (const std::optional<cpu::Scaling>& scaling = schedule.scaling) {
    if (is_stored) {
      const PanelLayout layout = scaled_layout(weights, tile_, *scaling, groups);
      codes_ = {frame.weight(pack_scaled(weights, tile_, *scaling, groups), layout.dtype), layout};
      return;
    }
    code_scales_ = frame.weight(pack_scales(weights, tile_, *scaling, groups), DType::F32);
  }

  const auto pack_part = [&](const std::vector<ConstantView>& views, int64_t unit, int64_t period) {
    const PanelLayout layout{
        views[0].tensor.dtype(), std::ssize(views[0].rows), tile_.panel_width(), unit, groups,
        std::ssize(views)};
    PackedWeight packed = pack_panels(views, layout, frame.tables);
    // A subnormal code or scale may well make a normal weight.
    if (!weights.scales.empty()) packed.write_flushed = nullptr;
    return Part{frame.weight(std::move(packed), layout.dtype), layout, period};
  };
  const auto pack_blocks = [&](std::vector<ConstantView> views) -> std::optional<Part> {
    if (views.empty()) return std::nullopt;
    int64_t period = 0;
    for (const ConstantView& view : views) period = std::gcd(period, view.period());
    for (ConstantView& view : views)
      view = view.first_of_each(period > 0 ? period : std::ssize(view.rows));
    const std::optional<DType> half = period > 0 ? exact_half_type(views, target_) : std::nullopt;
    if (!half) return pack_part(views, 1, period);
    const PanelLayout layout{*half,  std::ssize(views[0].rows), tile_.panel_width(), 1,
                             groups, std::ssize(views)};
    return Part{frame.weight(pack_as_halves(views, layout), *half), layout, period};
  };
  for (ConstantView& view : weights.codes) {
    view = is_stored ? view.padded(segments, tile_.unit()) : view.padded(1, octet);
    if (tile_.left_type() == DType::BF16) view.tensor = rounded_to_bf16(view.tensor);
  }
  codes_ = pack_part(weights.codes,
                     weights.are_nibbles() ? octet
                     : is_stored           ? tile_.unit()
                                           : 1,
                     0);
  if (weights.are_nibbles()) common_zero_ = common_number(weights.zeros);
  if (target_.has("avx512f")) table_zero_ = common_zero_;
  if (!table_zero_) zeros_ = pack_blocks(weights.zeros);
  scales_ = pack_blocks(weights.scales);
}

// Nibbles are addressed as the words that hold an octet.
Pointer Weights::codes(const Size& micropanel, const Size& row) const {
  const PanelLayout& layout = codes_.layout;
  if (layout.element_bits() != 4)
    return codes_.start + (micropanel * layout.rows + row) * layout.width;
  Pointer words = codes_.start;
  words.dtype = DType::U32;
  return words + (micropanel * (layout.rows / octet) + floor_div(row, octet)) * layout.width;
}

int64_t Weights::block_rows() const {
  return std::gcd(zeros_ ? zeros_->period : 0, scales_ ? scales_->period : 0);
}

Pointer Weights::row_of(const Part& part, const Size& micropanel, const Size& row) {
  const Size block = part.period > 0 ? floor_div(row, part.period) : Size(0);
  return settle(part.start + (micropanel * part.layout.rows + block) * part.layout.width);
}

std::vector<Val> Weights::load_row(const Part& part, const Size& micropanel,
                                   const Size& row) const {
  const Pointer first = row_of(part, micropanel, row);
  std::vector<Val> vectors(tile_.panel_vectors());
  for (int v = 0; v < tile_.panel_vectors(); ++v) {
    vectors[v] = cast(load(first + v * tile_.lanes, {tile_.lanes}), DType::F32);
  }
  return vectors;
}

Weights::Block Weights::block(const Size& micropanel, const Size& row) const {
  Block block;
  if (zeros_) block.zeros = load_row(*zeros_, micropanel, row);
  if (scales_) block.scales = load_row(*scales_, micropanel, row);
  if (codes_.layout.element_bits() != 4 || table_zero_) return block;

  Builder& builder = *codes_.start.builder;
  const auto number = [&](int64_t value) { return builder.integer(DType::I32, value); };
  block.zeros.resize(tile_.panel_vectors(), builder.real(DType::F32, 0));
  block.scales.resize(tile_.panel_vectors(), builder.real(DType::F32, 1));
  for (Val& zero : block.zeros) {
    const Val whole = convert("arith.fptosi", zero, DType::I32) + number(nibble_offset());
    const Val bytes = reinterpret(splat(whole, tile_.lanes), DType::U8);
    std::vector<int> lowest_of_each_word(bytes.lanes);
    for (int i = 0; i < bytes.lanes; ++i) lowest_of_each_word[i] = i / 4 * 4;
    zero = pick_lanes(bytes, bytes, lowest_of_each_word);
  }
  for (Val& scale : block.scales) scale = scale * real_like(scale, 1 / top_byte_value);
  return block;
}

void Weights::prefetch_bytes(const Pointer& start, int64_t bytes, const cpu::Prefetches& ahead,
                             double share) const {
  for (const auto& [distance, into] :
       {std::pair(ahead.into_second, Cache::Second), std::pair(ahead.into_nearest, Cache::Nearest),
        std::pair(ahead.passing, Cache::Passing)}) {
    const auto own =
        static_cast<int64_t>(std::ceil(static_cast<double>(distance) * share / bytes)) * bytes;
    for (int64_t line = 0; distance > 0 && line < bytes; line += target_.cache_line_bytes)
      prefetch(as_bytes(start) + (own + line), into);
  }
}

void Weights::prefetch_codes(const Pointer& codes, int64_t rows,
                             const cpu::Prefetches& ahead) const {
  prefetch_bytes(codes, codes_.layout.bytes(rows).constant(), ahead, 1);
}

void Weights::prefetch_block(const Size& micropanel, const Size& row,
                             const cpu::Prefetches& ahead) const {
  for (const std::optional<Part>* part : {&zeros_, &scales_}) {
    if (!*part || (*part)->period == 0) continue;
    const int64_t bytes = (*part)->layout.bytes(1).constant();
    prefetch_bytes(row_of(**part, micropanel, row), bytes, ahead,
                   static_cast<double>(bytes) / codes_.layout.bytes((*part)->period).constant());
  }
}

Val Weights::centred(const Pointer& codes, int row, int vector, const Block& block) const {
  const Lanes lanes{tile_.lanes};
  const Pointer column = codes + vector * tile_.lanes;
  if (codes_.layout.element_bits() != 4) {
    const Val code = cast(load(column + row * tile_.panel_width(), lanes), tile_.dtype);
    return block.zeros.empty() ? code : code - block.zeros[vector];
  }
  Builder& builder = *codes.builder;
  const auto number = [&](int64_t bits) { return builder.integer(DType::U32, bits); };
  if (table_zero_) {
    const Val shift = number(4 * codes_.layout.place_in_unit(row).constant());
    return look_up_nibbles(elementwise("arith.shrui", {load(column, lanes), shift}),
                           codes_.layout.dtype, *table_zero_);
  }
  const Val bytes = nibbles_as_bytes(codes, row / 4, vector) - block.zeros[vector];
  std::vector<int> picks(bytes.lanes, bytes.lanes);
  for (int word = 0; word < bytes.lanes; word += 4) picks[word + 3] = word + row % 4;
  const Val on_top = pick_lanes(bytes, zeros(builder, DType::U8, bytes.lanes), picks);
  return convert("arith.sitofp", reinterpret(on_top, DType::I32), DType::F32);
}

Val Weights::unsigned_nibbles(const Pointer& words) const {
  Val loaded = load(words, {tile_.lanes});
  if (nibble_offset() == 0) return loaded;
  return apply(Fn::Xor, {loaded, words.builder->integer(DType::U32, 0x8888'8888)});
}

Val Weights::nibbles_as_bytes(const Pointer& codes, int half, int vector) const {
  const auto number = [&](int64_t bits) { return codes.builder->integer(DType::U32, bits); };
  Val words = unsigned_nibbles(codes + vector * tile_.lanes);
  if (half != 0) words = elementwise("arith.shrui", {words, number(4)});
  return reinterpret(apply(Fn::And, {words, number(0x0F0F'0F0F)}), DType::U8);
}

Val Weights::nibbles_of_row(const Size& micropanel, const Size& row, int vector) const {
  Builder& builder = *codes_.start.builder;
  const Size place = codes_.layout.place_in_unit(builder.let(floor_mod(row, octet)));
  const Val lowest =
      elementwise("arith.shrui", {unsigned_nibbles(codes(micropanel, row) + vector * tile_.lanes),
                                  cast(builder.index(4 * place), DType::U32)});
  return cast(apply(Fn::And, {lowest, builder.integer(DType::U32, 0xF)}), DType::F32);
}

std::optional<double> Weights::nibbles_zero() const {
  return common_zero_ ? std::optional(*common_zero_ + nibble_offset()) : std::nullopt;
}

Weights::Block Weights::nibbles_block(const Size& micropanel, const Size& row) const {
  Block block;
  if (!common_zero_) block.zeros = load_row(zeros_.value(), micropanel, row);
  for (Val& zero : block.zeros)
    zero = nibble_offset() == 0 ? zero : zero + real_like(zero, nibble_offset());
  if (scales_) block.scales = load_row(*scales_, micropanel, row);
  return block;
}

PanelRows Weights::decoded_rows(const Size& micropanel, const Size& first_row) const {
  return [this, shared = block(micropanel, first_row), from = settle(codes(micropanel, first_row))](
             int row, int vector) {
    const Val weight = centred(from, row, vector, shared);
    return shared.scales.empty() ? weight : weight * shared.scales[vector];
  };
}

PanelSource Weights::source(const Size& micropanel, const Size& first_row) const {
  return {rows_together(), [=, this](const Size& row) {
            prefetch_codes(settle(codes(micropanel, first_row + row)),
                           std::max(rows_together(), tile_.unrolled_words),
                           {.into_nearest = schedule_.decode_prefetch_bytes});
            return decoded_rows(micropanel, first_row + row);
          }};
}

void Weights::decode(const Size& micropanel, const Range& rows, const Pointer& to) const {
  Builder& builder = *to.builder;
  const Size first = builder.let(floor_div(rows.first, octet));
  builder.loop(first, ceil_div(rows.end(), octet), [&](const Size& number) {
    const PanelRows decoded = decoded_rows(micropanel, number * octet);
    const Pointer line = settle(to + (number - first) * octet * tile_.panel_width());
    for (int row = 0; row < octet; ++row) {
      for (int v = 0; v < tile_.panel_vectors(); ++v) {
        store(decoded(row, v), line + (row * tile_.panel_width() + v * tile_.lanes), {tile_.lanes});
      }
    }
  });
}

void Weights::encode(const Size& micropanel, const Size& number, const Pointer& to) const {
  Builder& builder = *to.builder;
  const auto whole = [&](int64_t value) { return builder.integer(DType::I32, value); };
  const cpu::Scaling& scaling = schedule_.scaling.value();
  const Instruction::Codes& form = tile_.instruction->facts.codes.value();
  const int width = tile_.panel_width();
  const int unit = tile_.unit();
  const Lanes lanes{tile_.lanes};
  const Pointer words = retyped(to, DType::I32);

  std::vector<Val> inverses;
  for (int column = 0; column < width; column += tile_.lanes) {
    const Val scale = load(
        code_scales_.value() + ((micropanel * scaling.blocks + number) * width + column), lanes);
    store(scale, retyped(words + (scaling.length / unit * width + column), DType::F32), lanes);
    inverses.push_back(real_like(scale, 1) / scale);
  }
  // Signed codes are summed with an offset too, so that none borrows from its neighbour.
  const int bits = bit_width(form.right);
  const int64_t offset = form.right_offset != 0 ? form.right_offset : int64_t{1} << (bits - 1);
  uint32_t ones = 0;
  for (int i = 0; i < unit; ++i) ones |= 1U << (i * bits);
  const Val correction =
      whole(static_cast<int32_t>(ones * static_cast<uint32_t>(offset - code_bias)));
  const Val signs = whole(static_cast<int32_t>(ones * static_cast<uint32_t>(offset)));

  const int64_t step = std::max<int64_t>(std::gcd(block_rows(), scaling.length), octet);
  builder.loop(0, scaling.length, step, [&](const Size& start) {
    const Size first_row = builder.let(number * scaling.length + start);
    const Block shared = block(micropanel, first_row);
    std::vector<Val> factors = inverses;
    for (size_t v = 0; v < shared.scales.size(); ++v) factors[v] = factors[v] * shared.scales[v];
    builder.loop(0, step, octet, [&](const Size& row) {
      const Pointer from = settle(codes(micropanel, first_row + row));
      prefetch_codes(from, octet, {.into_nearest = schedule_.decode_prefetch_bytes});
      const Pointer line = settle(words + floor_div(start + row, unit) * width);
      for (int v = 0; v < tile_.panel_vectors(); ++v) {
        for (int first = 0; first < octet; first += unit) {
          Val word = correction;
          for (int i = 0; i < unit; ++i) {
            const Val code = nearest_code(centred(from, first + i, v, shared), factors[v]);
            word = word + elementwise("arith.shli", {code, whole(int64_t{i} * bits)});
          }
          store(form.right_offset == 0 ? apply(Fn::Xor, {word, signs}) : word,
                line + (first / unit * width + v * tile_.lanes), lanes);
        }
      }
    });
  });
}

}  // namespace gw::codegen
