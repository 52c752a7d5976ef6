#include "codegen/cpu/weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

struct Form {
  std::optional<ConstantView> codes;
  std::optional<ConstantView> zero;
  std::optional<ConstantView> scale;
};

// Takes the formula apart from its root.
std::optional<Form> form_of(const Formula& matrix, std::span<const Storage> storages) {
  Form form;
  ExprId id = matrix.values[0];
  for (const auto& [fn, part] : {std::pair(Fn::Mul, &form.scale), std::pair(Fn::Sub, &form.zero)}) {
    const auto* step = matrix.exprs[id].as<Apply>();
    if (!step || step->fn != fn || matrix.exprs[id].dtype != DType::F32) continue;
    *part = view_of(matrix, under_cast(matrix, step->operands[1], DType::F32), storages);
    if (!*part || (*part)->period() % Weights::octet != 0) return std::nullopt;
    id = step->operands[0];
  }
  id = under_cast(matrix, id, DType::F32);
  if (matrix.exprs[id].as<Load>()) form.codes = view_of(matrix, id, storages);
  return form.codes ? std::optional(form) : std::nullopt;
}

// 4-bit codes are centred as bytes.
bool are_small_and_whole(const Tensor& tensor) {
  if (bit_width(tensor.dtype()) == 4) return true;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const double number = tensor.double_at(i);
    if (!(std::abs(number) <= 100) || number != std::floor(number)) return false;
  }
  return true;
}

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

// The views of one part of each form, or none. Nothing if the forms differ in that part's type.
std::optional<std::vector<ConstantView>> collect(const std::vector<Form>& forms,
                                                 std::optional<ConstantView> Form::* part) {
  std::vector<ConstantView> views;
  for (const Form& form : forms) {
    if ((form.*part).has_value() != (forms[0].*part).has_value()) return std::nullopt;
    if (!(form.*part)) continue;
    views.push_back(*(form.*part));
    if (views.back().tensor.dtype() != views[0].tensor.dtype()) return std::nullopt;
  }
  return views;
}

// code - zero, for the lowest 4 bits of each word. The table folds to a constant.
Val look_up_nibbles(const Val& words, DType dtype, double zero) {
  Builder& builder = *words.builder;
  const Val sign = builder.integer(DType::I64, dtype == DType::I4 ? 8 : 0);
  const Val codes = apply(Fn::Xor, {builder.lane_numbers(words.lanes), sign}) - sign;
  const Val table = cast(codes, DType::F32) - builder.real(DType::F32, zero);
  return call_intrinsic("x86.avx512.permvar.sf.512", {table, words}, DType::F32, words.lanes);
}

// Otherwise a centred code is read as the top byte of a word, which one shuffle can make of it.
constexpr double top_byte_value = 0x1p24;

}  // namespace

bool Weights::are_constant(const Frame& frame, std::span<const Formula> matrices) {
  return std::ranges::all_of(
      matrices, [&](const Formula& matrix) { return form_of(matrix, frame.storages).has_value(); });
}

std::optional<Weights> Weights::pack(Frame& frame, std::span<const Formula> matrices,
                                     const Tiling& tiling, int64_t groups, int64_t segments) {
  std::vector<Form> forms;
  for (const Formula& matrix : matrices) {
    std::optional<Form> form = form_of(matrix, frame.storages);
    if (!form) return std::nullopt;
    forms.push_back(std::move(*form));
  }
  auto codes = collect(forms, &Form::codes);
  const auto zeros = collect(forms, &Form::zero);
  const auto scales = collect(forms, &Form::scale);
  if (!codes || !zeros || !scales) return std::nullopt;
  const DType dtype = codes->front().tensor.dtype();
  const bool is_nibbles = bit_width(dtype) == 4;
  const auto is_exact = [](const ConstantView& zero) { return are_small_and_whole(zero.tensor); };
  if (is_nibbles && !std::ranges::all_of(*zeros, is_exact)) return std::nullopt;

  Weights weights;
  weights.tiling_ = tiling;
  weights.are_plain_ =
      tiling.dot != Dot::Plain || (dtype == tiling.dtype && zeros->empty() && scales->empty());
  if (!weights.are_plain_ && tiling.dtype != DType::F32) return std::nullopt;

  const auto pack_part = [&](const std::vector<ConstantView>& views, int64_t unit, int64_t period) {
    const PanelLayout layout{
        views[0].tensor.dtype(), std::ssize(views[0].rows), tiling.panel_width(), unit, groups,
        std::ssize(views)};
    return Part{frame.weight(pack_panels(views, layout, frame.tables), layout.dtype), layout,
                period};
  };
  const auto pack_blocks = [&](std::vector<ConstantView> views) -> std::optional<Part> {
    if (views.empty()) return std::nullopt;
    int64_t period = 0;
    for (const ConstantView& view : views) period = std::gcd(period, view.period());
    for (ConstantView& view : views)
      view = view.first_of_each(period > 0 ? period : std::ssize(view.rows));
    return pack_part(views, 1, period);
  };
  for (ConstantView& view : *codes) {
    view = weights.are_plain_ ? view.padded(segments, tiling.unit()) : view.padded(1, octet);
  }
  weights.codes_ = pack_part(*codes, is_nibbles ? octet : tiling.unit(), 0);
  if (is_nibbles && tiling.target->has("avx512f")) weights.table_zero_ = common_number(*zeros);
  if (!weights.table_zero_) weights.zeros_ = pack_blocks(*zeros);
  weights.scales_ = pack_blocks(*scales);
  return weights;
}

// Nibbles are addressed as the words that hold an octet.
Pointer Weights::codes(const Size& strip, const Size& row) const {
  const PanelLayout& layout = codes_.layout;
  if (layout.element_bits() != 4) return codes_.start + (strip * layout.rows + row) * layout.width;
  Pointer words = codes_.start;
  words.dtype = DType::U32;
  return words + (strip * (layout.rows / octet) + floor_div(row, octet)) * layout.width;
}

int64_t Weights::block_rows() const {
  return std::gcd(zeros_ ? zeros_->period : 0, scales_ ? scales_->period : 0);
}

Pointer Weights::row_of(const Part& part, const Size& strip, const Size& row) {
  const Size block = part.period > 0 ? floor_div(row, part.period) : Size(0);
  return settle(part.start + (strip * part.layout.rows + block) * part.layout.width);
}

std::vector<Val> Weights::load_row(const Part& part, const Size& strip, const Size& row) const {
  const Pointer first = row_of(part, strip, row);
  std::vector<Val> vectors(tiling_.vectors);
  for (int v = 0; v < tiling_.vectors; ++v) {
    vectors[v] = cast(load(first + v * tiling_.lanes, {tiling_.lanes}), DType::F32);
  }
  return vectors;
}

Weights::Block Weights::block(const Size& strip, const Size& row) const {
  Block block;
  if (zeros_) block.zeros = load_row(*zeros_, strip, row);
  if (scales_) block.scales = load_row(*scales_, strip, row);
  if (codes_.layout.element_bits() != 4 || table_zero_) return block;

  Builder& builder = *codes_.start.builder;
  const auto number = [&](int64_t value) { return builder.integer(DType::I32, value); };
  block.zeros.resize(tiling_.vectors, builder.real(DType::F32, 0));
  block.scales.resize(tiling_.vectors, builder.real(DType::F32, 1));
  for (Val& zero : block.zeros) {
    const Val whole = convert("arith.fptosi", zero, DType::I32) +
                      number(codes_.layout.dtype == DType::I4 ? 8 : 0);
    const Val bytes = reinterpret(splat(whole, tiling_.lanes), DType::U8);
    std::vector<int> lowest_of_each_word(bytes.lanes);
    for (int i = 0; i < bytes.lanes; ++i) lowest_of_each_word[i] = i / 4 * 4;
    zero = pick_lanes(bytes, bytes, lowest_of_each_word);
  }
  for (Val& scale : block.scales) scale = scale * real_like(scale, 1 / top_byte_value);
  return block;
}

void Weights::prefetch_bytes(const Pointer& start, int64_t bytes, Cache into) const {
  for (int64_t line = 0; line < bytes; line += tiling_.target->cache_line_bytes) {
    prefetch(start + line, into);
  }
}

void Weights::prefetch_codes(const Pointer& codes, int64_t rows, int64_t ahead, Cache into) const {
  prefetch_bytes(as_bytes(codes) + ahead, codes_.layout.bytes(rows).constant(), into);
}

void Weights::prefetch_block(const Size& strip, const Size& row, int64_t ahead, Cache into) const {
  for (const std::optional<Part>* part : {&zeros_, &scales_}) {
    if (!*part || (*part)->period == 0) continue;
    const int64_t bytes = (*part)->layout.bytes(1).constant();
    const int64_t blocks = ceil_div(ahead, codes_.layout.bytes((*part)->period)).constant();
    prefetch_bytes(as_bytes(row_of(**part, strip, row)) + blocks * bytes, bytes, into);
  }
}

Val Weights::centred(const Pointer& codes, int row, int vector, const Block& block) const {
  const Lanes lanes{tiling_.lanes};
  const Pointer column = codes + vector * tiling_.lanes;
  if (codes_.layout.element_bits() != 4) {
    const Val code = cast(load(column + row * tiling_.panel_width(), lanes), tiling_.dtype);
    return block.zeros.empty() ? code : code - block.zeros[vector];
  }
  Builder& builder = *codes.builder;
  const auto number = [&](int64_t bits) { return builder.integer(DType::U32, bits); };
  Val words = load(column, lanes);
  if (table_zero_) {
    return look_up_nibbles(elementwise("arith.shrui", {words, number(int64_t{4} * row)}),
                           codes_.layout.dtype, *table_zero_);
  }
  // Flipping a signed code's top bit adds 8 to it.
  if (codes_.layout.dtype == DType::I4) words = apply(Fn::Xor, {words, number(0x8888'8888)});
  if (row % 2 != 0) words = elementwise("arith.shrui", {words, number(4)});
  const Val bytes =
      reinterpret(apply(Fn::And, {words, number(0x0F0F'0F0F)}), DType::U8) - block.zeros[vector];
  std::vector<int> picks(bytes.lanes, bytes.lanes);
  for (int word = 0; word < bytes.lanes; word += 4) picks[word + 3] = word + row / 2;
  const Val on_top = pick_lanes(bytes, zeros(builder, DType::U8, bytes.lanes), picks);
  return convert("arith.sitofp", reinterpret(on_top, DType::I32), DType::F32);
}

PanelRows Weights::decoded_rows(const Size& strip, const Size& first_row) const {
  return [this, shared = block(strip, first_row), from = settle(codes(strip, first_row))](
             int row, int vector) {
    const Val weight = centred(from, row, vector, shared);
    return shared.scales.empty() ? weight : weight * shared.scales[vector];
  };
}

int Weights::rows_together() const {
  return codes_.layout.element_bits() == 4 || block_rows() > 0 ? octet : 1;
}

PanelSource Weights::source(const Size& strip, const Size& first_row) const {
  constexpr int near_distance = 1024;
  return {rows_together(), [=, this](const Size& row) {
            prefetch_codes(settle(codes(strip, first_row + row)),
                           std::max(rows_together(), words_per_lookahead), near_distance,
                           Cache::Nearest);
            return decoded_rows(strip, first_row + row);
          }};
}

void Weights::decode(const Size& strip, const Range& rows, const Pointer& to) const {
  Builder& builder = *to.builder;
  const Size first = builder.let(floor_div(rows.first, octet));
  builder.loop(first, ceil_div(rows.end(), octet), [&](const Size& number) {
    const PanelRows decoded = decoded_rows(strip, number * octet);
    const Pointer line = settle(to + (number - first) * octet * tiling_.panel_width());
    for (int row = 0; row < octet; ++row) {
      for (int v = 0; v < tiling_.vectors; ++v) {
        store(decoded(row, v), line + (row * tiling_.panel_width() + v * tiling_.lanes),
              {tiling_.lanes});
      }
    }
  });
}

}  // namespace gw::codegen
