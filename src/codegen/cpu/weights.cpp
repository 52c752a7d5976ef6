#include "codegen/cpu/weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "codegen/arithmetic.h"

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

// 4-bit codes are decoded beside a large bias, which only a small whole zero point survives.
bool are_small_and_whole(const Tensor& tensor) {
  if (is_integer(tensor.dtype()) && byte_width(tensor.dtype()) == 1) return true;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const double number = tensor.double_at(i);
    if (!(std::abs(number) <= 256) || number != std::floor(number)) return false;
  }
  return true;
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

// A float whose bit at the code's place is worth 1, so that setting the code's bits adds it.
double nibble_bias(int row) { return std::ldexp(1, 23 - 4 * (row % 2)); }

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
  weights.zeros_ = pack_blocks(*zeros);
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

std::vector<Val> Weights::load_row(const Part& part, const Size& strip, const Size& row) const {
  const Size block = part.period > 0 ? floor_div(row, part.period) : Size(0);
  const Pointer first = settle(part.start + (strip * part.layout.rows + block) * part.layout.width);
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
  return block;
}

Val Weights::centred(const Pointer& codes, int row, int vector, const Block& block) const {
  const Lanes lanes{tiling_.lanes};
  const Pointer column = codes + vector * tiling_.lanes;
  if (codes_.layout.element_bits() != 4) {
    const Val code = cast(load(column + row * tiling_.panel_width(), lanes), tiling_.dtype);
    return block.zeros.empty() ? code : code - block.zeros[vector];
  }
  // Flipping a signed code's top bit adds 8 to it.
  Builder& builder = *codes.builder;
  const auto number = [&](int64_t bits) { return builder.integer(DType::U32, bits); };
  const double bias = nibble_bias(row) + (codes_.layout.dtype == DType::I4 ? 8 : 0);
  const Val pair = elementwise("arith.shrui", {load(column, lanes), number(row / 2 * 8)});
  const Val biased = apply(Fn::Xor, {apply(Fn::And, {pair, number(0xF << (row % 2 * 4))}),
                                     number(std::bit_cast<uint32_t>(static_cast<float>(bias)))});
  const Val origin = builder.real(DType::F32, bias);
  return convert("arith.bitcast", biased, DType::F32) -
         (block.zeros.empty() ? origin : block.zeros[vector] + origin);
}

void Weights::decode(const Size& strip, const Range& rows, const Pointer& to) const {
  Builder& builder = *to.builder;
  const Size first = builder.let(floor_div(rows.first, octet));
  builder.loop(first, ceil_div(rows.end(), octet), [&](const Size& number) {
    const Block shared = block(strip, number * octet);
    const Pointer from = settle(codes(strip, number * octet));
    const Pointer line = settle(to + (number - first) * octet * tiling_.panel_width());
    for (int row = 0; row < octet; ++row) {
      for (int v = 0; v < tiling_.vectors; ++v) {
        const Val weight = centred(from, row, v, shared);
        store(shared.scales.empty() ? weight : weight * shared.scales[v],
              line + (row * tiling_.panel_width() + v * tiling_.lanes), {tiling_.lanes});
      }
    }
  });
}

}  // namespace gw::codegen
