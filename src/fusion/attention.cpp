#include "fusion/attention.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>

#include "fusion/matmul_roles.h"
#include "fusion/softmax_between.h"
#include "graph/builder.h"

namespace gw {
namespace {

// Bounds the search for the first matmul.
constexpr size_t most_score_nodes = 128;

bool is_splat(Value value, double number) {
  const std::optional<Tensor> element = splat_of(value);
  return element && element->double_at(0) == number;
}

// Walks from the second matmul back through a softmax, and collects the nodes on the way.
class SoftmaxMatch {
 public:
  std::set<Value> nodes;
  ZeroRows zero_rows = ZeroRows::None;

  // The operand of the softmax that `value` is. `rounding` is the type, if any, to which the kernel
  // rounds the softmax's weights as it multiplies them.
  std::optional<Value> operand_of(Value value, std::optional<DType> rounding = std::nullopt) {
    value = past_conversions(past_guard(past_conversions(value, rounding)), rounding);
    if (!value.is(Fn::Div)) return std::nullopt;
    const Value exponentials = value.operand(0);
    if (!exponentials.is(Fn::Exp) || !exponentials.operand(0).is(Fn::Sub)) return std::nullopt;
    const Value shifted = exponentials.operand(0);
    const Value scores = shifted.operand(0);
    if (!is_row_reduction(value.operand(1), Reduction::Sum, exponentials) ||
        !is_row_reduction(shifted.operand(1), Reduction::Max, scores)) {
      return std::nullopt;
    }
    if (tested_maximum_ && tested_maximum_ != shifted.operand(1).operand(0)) return std::nullopt;
    nodes.insert({value, exponentials, shifted});
    return scores;
  }

 private:
  // Reshapes, and casts to the type that the product rounds to anyway and back.
  Value past_conversions(Value value, std::optional<DType> rounding) {
    const auto is_passed = [&](Value step) {
      if (!rounding || !step.is(Fn::Cast)) return step.as<Reshape>() != nullptr;
      return std::set{step.dtype(), step.operand(0).dtype()} == std::set{*rounding, DType::F32};
    };
    for (; is_passed(value); value = value.operand(0)) nodes.insert(value);
    return value;
  }

  // select(is_nan(p), 0, p) -> p, and select(maximum == -inf, 0, p) -> p
  Value past_guard(Value value) {
    if (!value.is(Fn::Select) || !is_splat(value.operand(1), 0)) return value;
    const Value test = value.operand(0);
    if (test.is(Fn::IsNan) && test.operand(0) == value.operand(2)) {
      zero_rows = ZeroRows::Nan;
    } else if (test.as<Broadcast>() && test.operand(0).is(Fn::Equal) &&
               is_splat(test.operand(0).operand(1), -std::numeric_limits<double>::infinity())) {
      zero_rows = ZeroRows::Masked;
      tested_maximum_ = test.operand(0).operand(0);
      nodes.insert(test.operand(0));
    } else {
      return value;
    }
    nodes.insert({value, test});
    return value.operand(2);
  }

  bool is_row_reduction(Value spread, Reduction reduction, Value source) {
    if (!spread.as<Broadcast>()) return false;
    const Value reduced = spread.operand(0);
    const auto* reduce = reduced.as<Reduce>();
    if (!reduce || *reduce != Reduce{reduction, {source.rank() - 1}}) return false;
    nodes.insert({spread, reduced});
    return reduced.operand(0) == source;
  }

  Value tested_maximum_;
};

// Pointwise ops and reshapes keep each element at its row-major place.
bool keeps_order(Value value) { return value.as<Pointwise>() || value.as<Reshape>(); }

// The nodes that reach `scores` in the same order, back to and including matmuls.
std::set<Value> ordered_ancestors(Value scores) {
  std::set<Value> found;
  for (std::vector<Value> pending{scores}; !pending.empty() && found.size() < most_score_nodes;) {
    const Value value = pending.back();
    pending.pop_back();
    if (value.as<MatMul>()) found.insert(value);
    if (!keeps_order(value) || !found.insert(value).second) continue;
    pending.insert(pending.end(), value.operands().begin(), value.operands().end());
  }
  return found;
}

// `product` and those of `candidates` that follow from it.
std::vector<Value> descendants(Value product, const std::set<Value>& candidates) {
  std::vector<Value> found{product};
  const auto is_found = [&](Value value) { return std::ranges::find(found, value) != found.end(); };
  for (const Value value : candidates) {
    if (keeps_order(value) && std::ranges::any_of(value.operands(), is_found))
      found.push_back(value);
  }
  return found;
}

std::optional<std::string> obstacle(const Attention& attention, Value second, const Uses& uses) {
  const Value first = attention.score.front();
  if (!shared_batch_ranks(first, second) || first.size(-1) != attention.score.back().size(-1) ||
      first.size(-1) != second.operand(0).size(-1)) {
    return "the two matmuls and the softmax don't run over the same rows";
  }
  if (compute_type(first.dtype()) != DType::F32 || compute_type(second.dtype()) != DType::F32) {
    return "fused attention computes in float32";
  }
  if (viewed(first.operand(1)).as<Constant>() && viewed(second.operand(1)).as<Constant>()) {
    return "constant keys and values are faster packed ahead of time, for separate matmuls";
  }
  const auto is_cast = [](Value value) { return value.is(Fn::Cast); };
  if (std::ranges::any_of(attention.softmax, is_cast) &&
      operand_type_of(first.op()) != operand_type_of(second.op())) {
    return "a cast rounds the softmax's weights, but the first matmul's operands must stay float32";
  }
  std::set<Value> inner(attention.score.begin(), attention.score.end());
  inner.insert(attention.softmax.begin(), attention.softmax.end());
  const auto escapes = [&](Value value) {
    return value == second.operand(1) ||
           uses.escapes(value, [&](Value user) { return user == second || inner.contains(user); });
  };
  if (std::ranges::any_of(inner, escapes)) return "the scores or the softmax have another user";
  return std::nullopt;
}

// Why a softmax between two matmuls doesn't have the form of attention.
std::string mismatch(const SoftmaxBetween& softmax, Value second, std::optional<DType> rounding) {
  const auto& [first, sum, path] = softmax;
  if (path.front() != second.operand(0)) return "the softmax is the second matmul's right operand";
  if (sum.as<Reduce>()->axes != Axes{sum.rank() - 1})
    return "the softmax doesn't run along the last axis alone";
  const auto matched = std::ranges::find_if(
      path, [&](Value value) { return SoftmaxMatch().operand_of(value, rounding).has_value(); });
  if (matched == path.end()) return "the softmax isn't exp(x - max(x)) divided by its sum";
  if (matched == path.begin()) {
    return fmt::format(
        "the scores must come from the first matmul through at most {} pointwise ops and "
        "reshapes",
        most_score_nodes);
  }
  const Value next = *std::prev(matched);
  if (!next.is(Fn::Cast))
    return fmt::format("the softmax is followed by '{}', which needs its finished weights",
                       op_name(next.op()));
  return fmt::format(
      "a cast to {} rounds the softmax's finished weights, which the fused kernel never has",
      long_name(next.dtype()));
}

}  // namespace

std::map<Value, Attention> find_attention(const Graph& graph, const Uses& uses,
                                          const FusionOptions& options,
                                          std::vector<Refusal>& refusals) {
  std::map<Value, Attention> found;
  for (const Value second : graph.values()) {
    if (!second.as<MatMul>()) continue;
    const std::optional<DType> rounding =
        options.rounds_operands ? operand_type_of(second.op()) : std::nullopt;
    SoftmaxMatch softmax;
    const std::optional<Value> scores = softmax.operand_of(second.operand(0), rounding);
    const std::set<Value> ancestors = scores ? ordered_ancestors(*scores) : std::set<Value>();

    std::optional<Refusal> refusal;
    for (const Value first : ancestors) {
      if (!first.as<MatMul>()) continue;
      Attention attention{descendants(first, ancestors),
                          {softmax.nodes.begin(), softmax.nodes.end()},
                          softmax.zero_rows};
      if (attention.score.back() != *scores) continue;
      std::optional<std::string> reason = obstacle(attention, second, uses);
      if (found.contains(first)) reason = "the first matmul ends another attention";
      if (!options.attention) reason = "this fusion is disabled";
      if (!reason) {
        found[second] = std::move(attention);
        break;
      }
      refusal = {{first, second}, *reason};
    }
    if (found.contains(second)) continue;
    if (const auto between = refusal ? std::nullopt : find_softmax_before(second))
      refusal = {{between->first, second}, mismatch(*between, second, rounding)};
    if (refusal)
      refusals.push_back({refusal->values, "not fused as attention: " + refusal->reason});
  }
  return found;
}

}  // namespace gw
