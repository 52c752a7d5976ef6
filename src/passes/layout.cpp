// Importers wrap each convolution and window in transposes. These rules sink the transpose that
// follows one until it meets the transpose before the next, and the two cancel.
#include <algorithm>

#include "base/overloaded.h"
#include "graph/builder.h"
#include "passes/permute.h"
#include "passes/rules.h"

namespace gw::passes {
namespace {

// The op that does to x what `op` does to transpose(x, perm), if there is one.
std::optional<Op> op_before_transpose(Value value, const Axes& perm) {
  using Moved = std::optional<Op>;
  const Axes back = inverse(perm);
  const auto moved = Overloaded{
      [](const Pointwise& op) -> Moved { return op; },
      [&](const Broadcast& op) -> Moved { return Broadcast{permuted(op.shape, back)}; },
      [&](const Slice& op) -> Moved {
        return Slice{permuted(op.starts, back), permuted(op.shape, back), permuted(op.steps, back)};
      },
      [&](const Pad& op) -> Moved {
        return Pad{permuted(op.before, back), permuted(op.after, back)};
      },
      [&](const Concat& op) -> Moved { return Concat{perm[op.axis]}; },
      [&](const Gather& op) -> Moved {
        if (value.operands().size() != 2 || value.operand(1).rank() != 1) return std::nullopt;
        return Gather{perm[op.axis]};
      },
      [&](const Reduce& op) -> Moved {
        Axes axes = permuted(perm, op.axes);
        std::ranges::sort(axes);
        return Reduce{op.reduction, axes};
      },
      [](const auto& /*other*/) -> Moved { return std::nullopt; }};
  return std::visit(moved, value.op());
}

// The one permutation by which the operands transpose channels-last values, or null.
const Axes* sinking_perm(std::span<const Value> operands, const Context& context) {
  const Axes* perm = nullptr;
  for (const Value operand : operands) {
    // Operands that disagree would pass a transpose back and forth for ever.
    if (context.is_channels_last(operand)) return nullptr;
    const auto* order = operand.as<Transpose>();
    if (!order || !context.is_channels_last(operand.operand(0))) continue;
    if (perm && *perm != order->perm) return nullptr;
    perm = &order->perm;
  }
  return perm;
}

// op(transpose(x), y) -> transpose(op(x, inverse transpose(y))), where x is channels-last
std::optional<Value> sink_transpose(Value value, const Context& context) {
  std::vector<Value> operands = value.operands();
  // With no transpose ahead to cancel, its other operands would only be transposed and back.
  if (value.as<Concat>() && context.is_only_returned() &&
      !std::ranges::all_of(operands, [](Value operand) { return operand.as<Transpose>(); }))
    return std::nullopt;
  // A pad's fill and a gather's indices don't have the result's axes.
  const bool has_one_source = value.as<Pad>() || value.as<Gather>();
  const std::span<Value> sources(operands.data(), has_one_source ? 1 : operands.size());
  const Axes* perm = sinking_perm(sources, context);
  const std::optional<Op> op = perm ? op_before_transpose(value, *perm) : std::nullopt;
  if (!op) return std::nullopt;
  for (Value& source : sources) source = transpose(source, inverse(*perm));
  return transpose(value.graph().add(*op, operands), *perm);
}

// sum pool(1x1 conv(x)) -> 1x1 conv(sum pool(x)), where that leaves fewer pixels
std::optional<Value> pool_before_conv(Value value, const Context& context) {
  const auto* pool = value.as<Window>();
  const auto* conv = pool ? value.operand(0).as<Conv>() : nullptr;
  if (!conv || pool->reduction != Reduction::Sum || !is_float(value.dtype())) return std::nullopt;
  const Value product = value.operand(0);
  const Dims ones(conv->geometry.rank(), 1);
  const Shape none(ones.size(), 0);
  const bool is_pixelwise = conv->geometry == Geometry{ones, ones, ones, none, none};
  const bool shrinks =
      std::ranges::any_of(pool->geometry.strides, [](int64_t stride) { return stride > 1; });
  if (!is_pixelwise || !shrinks || !context.has_one_use(product)) return std::nullopt;
  // A window that is all padding sums to 0, which a weight of NaN would change.
  if (pool->geometry.before != none || pool->geometry.after != none) return std::nullopt;
  return rebuild(product, *conv,
                 {value.graph().add(*pool, {product.operand(0)}), product.operand(1)});
}

}  // namespace

std::vector<Rule> layout_rules() { return {sink_transpose, pool_before_conv}; }

}  // namespace gw::passes
