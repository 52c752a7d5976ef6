// Rules that compute constants. None makes the stored data much larger, or stores it twice.
#include <algorithm>

#include "base/error.h"
#include "graph/builder.h"
#include "passes/constants.h"
#include "passes/rules.h"
#include "reference/interpreter.h"

namespace gw::passes {
namespace {

// Whether to store `value` in place of constants of `replaced_bytes`. The slack allows for a pad.
bool is_worth_storing(Value value, int64_t replaced_bytes) {
  const int64_t count = value.count().constant();
  return count <= small_constant ||
         count <= (replaced_bytes + replaced_bytes / 4) / byte_width(value.dtype());
}

// Whether computing `known` for a result of `count` elements needs no far larger temporary.
bool is_cheap(const KnownValue& known, int64_t count) {
  const int64_t stored = known.root().as<Constant>() ? known.root().count().constant() : 0;
  return known.peak_count() <= std::max({small_constant, count, stored});
}

// Whether the work is in proportion to the data: a few bytes can ask for a vast window.
bool is_quick(Value value) {
  constexpr int64_t most_terms_for_each_element = 1024;
  const int64_t count = value.count().constant();
  int64_t elements = count;
  for (const Value operand : value.operands()) elements += operand.count().constant();
  int64_t terms = 1;
  if (const auto* window = value.as<Window>()) terms = element_count(window->geometry.window);
  if (value.as<MatMul>()) terms = value.operand(0).size(-1).constant();
  if (value.as<Conv>()) terms = floor_div(value.operand(1).count(), value.size(-1)).constant();
  return terms / most_terms_for_each_element <=
         std::max(elements, small_constant) / std::max<int64_t>(count, 1);
}

// A value with no elements -> constant
std::optional<Value> fold_empty(Value value) {
  if (value.as<Constant>() || !is_static(value.shape()) || value.count() != 0) return std::nullopt;
  return constant(value.graph(), Tensor(value.dtype(), static_dims(value.shape())));
}

// view(constant) -> constant, if that copies little or nothing
std::optional<Value> fold_view(Value value, const Context& context) {
  if (!is_view(value) || value.as<Broadcast>() || !is_fixed(value)) return std::nullopt;
  const Value source = value.operand(0);
  const auto* stored = source.as<Constant>();
  if (!stored) return std::nullopt;
  // A shared constant keeps its one node, so that it is stored once.
  const bool is_free = value.as<Reshape>() && context.has_one_use(source);
  if (!is_free && stored->tensor.count() > small_constant) return std::nullopt;
  return constant(value.graph(), fold(value.op(), {&stored->tensor, 1}));
}

// op(constants) -> constant
std::optional<Value> fold_operation(Value value, const Context& context) {
  if (is_view(value) || (value.operands().empty() && !value.as<SizeOf>())) return std::nullopt;
  if (!is_fixed(value)) return std::nullopt;
  std::vector<KnownValue> operands;
  int64_t replaced_bytes = 0;
  // Sums over a constant, such as those of its columns, are small beside it.
  bool is_summary = false;
  for (const Value operand : value.operands()) {
    const std::optional<KnownValue> known = KnownValue::of(operand);
    if (!known || !is_cheap(*known, value.count().constant())) return std::nullopt;
    replaced_bytes += known->replaceable_bytes(context);
    is_summary = is_summary || (value.as<MatMul>() &&
                                value.count().constant() <= known->root().count().constant() / 16);
    operands.push_back(*known);
  }
  if (!is_summary && !is_worth_storing(value, replaced_bytes)) return std::nullopt;
  if (!is_quick(value)) return std::nullopt;

  std::vector<Tensor> tensors(operands.size());
  std::ranges::transform(operands, tensors.begin(), &KnownValue::compute);
  try {
    return constant(value.graph(), fold(value.op(), tensors));
  } catch (const Error&) {
    return std::nullopt;  // An index out of range is reported when the model runs.
  }
}

// cast(a constant of equal elements) -> broadcast(constant)
std::optional<Value> fold_uniform_cast(Value value) {
  if (!value.is(Fn::Cast) || value.operand(0).count() == 1) return std::nullopt;
  const std::optional<Tensor> element = uniform_element(value.operand(0));
  if (!element) return std::nullopt;
  return broadcast_to(constant(value.graph(), fold(value.op(), {&*element, 1})), value.shape());
}

// op(x, view(large constant)) -> op(x, constant), except for weights, which are packed from views,
// also through a cast
std::optional<Value> fold_viewed_operand(Value value, const Context& context) {
  if (is_view(value) || value.is(Fn::Cast)) return std::nullopt;
  const bool has_weights = value.as<MatMul>() || value.as<Conv>();
  for (size_t position = 0; position < (has_weights ? 1 : value.operands().size()); ++position) {
    const Value operand = value.operand(position);
    const Value view = operand.as<Broadcast>() ? operand.operand(0) : operand;
    const std::optional<KnownValue> known = is_view(view) ? KnownValue::of(view) : std::nullopt;
    if (!known || !known->root().as<Constant>() || !is_cheap(*known, 0)) continue;
    const int64_t replaced = context.has_one_use(operand) ? known->replaceable_bytes(context) : 0;
    if (!is_worth_storing(view, replaced)) continue;
    std::vector<Value> operands = value.operands();
    operands[position] = broadcast_to(constant(value.graph(), known->compute()), operand.shape());
    return value.graph().add(value.op(), operands);
  }
  return std::nullopt;
}

}  // namespace

std::vector<Rule> folding_rules() {
  return {fold_empty, fold_view, fold_operation, fold_uniform_cast, fold_viewed_operand};
}

}  // namespace gw::passes
