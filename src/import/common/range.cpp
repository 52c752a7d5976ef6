#include "import/common/range.h"

#include "base/error.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw {
namespace {

Size range_length(KnownValues& known, ops::Symbols& symbols, Value start, Value limit, Value step) {
  const auto first = known.sizes(start);
  const auto end = known.sizes(limit);
  const auto stride = known.sizes(step);
  if (stride && stride->front() == 0) fail("the step can't be 0");
  if (first && end && stride) {
    return max(ceil_div(end->front() - first->front(), stride->front()), 0);
  }
  if (is_float(start.dtype())) {
    return symbols.read(ops::maximum(ops::ceil((limit - start) / step), 0));
  }
  const Value distance = cast(limit, DType::I64) - cast(start, DType::I64);
  return symbols.read(ops::steps_within(distance, cast(step, DType::I64)));
}

}  // namespace

Value make_range(KnownValues& known, ops::Symbols& symbols, Value start, Value limit, Value step) {
  const DType dtype = start.dtype();
  for (Value* operand : {&start, &limit, &step}) *operand = ops::widened(*operand);
  const Value steps = start.graph().add(Iota{range_length(known, symbols, start, limit, step)});
  Value result = cast(steps, start.dtype());
  if (known.sizes(step) != Shape{1}) result = result * step;
  if (known.sizes(start) != Shape{0}) result = result + start;
  return cast(result, dtype);
}

}  // namespace gw
