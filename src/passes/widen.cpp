#include "passes/widen.h"

#include <algorithm>

#include "graph/builder.h"
#include "passes/constants.h"
#include "passes/translate.h"
#include "reference/interpreter.h"

namespace gw::passes {
namespace {

bool is_half(DType dtype) { return dtype == DType::F16 || dtype == DType::BF16; }

bool only_moves(Value value) {
  const auto* scatter = value.as<Scatter>();
  return is_view(value) || value.as<Pad>() || value.as<Concat>() || value.as<Gather>() ||
         (scatter && !scatter->reduction);
}

}  // namespace

Graph widen_arithmetic(const Graph& graph) {
  const std::vector<bool> truncated = feeds_integer(graph);
  const auto widen = [&](Graph& to, Value original, Op op, std::vector<Value> operands) {
    const bool are_as_declared =
        std::ranges::equal(operands, original.operands(), {}, &Value::dtype, &Value::dtype);
    if (original.is(Fn::Cast) || (only_moves(original) && are_as_declared)) {
      return to.add(std::move(op), std::move(operands));
    }
    const auto* scatter = original.as<Scatter>();
    const bool keeps_types = control_of(op) || (scatter && scatter->in_place);
    for (size_t i = 0; i < operands.size(); ++i) {
      const DType declared = original.operand(i).dtype();
      if (is_half(declared)) operands[i] = cast(operands[i], keeps_types ? declared : DType::F32);
    }
    if (is_half(original.dtype())) op = with_operand_type(std::move(op), original.dtype());
    const Value result = to.add(std::move(op), std::move(operands));
    // The reference rounds these too: an integer would show the difference.
    return truncated[original.id()] ? cast(result, original.dtype()) : result;
  };
  return translate(graph, widen, widen_arithmetic);
}

}  // namespace gw::passes
