#include "import/common/range.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw {
namespace {

Size range_length(KnownValues& known, Value start, Value limit, Value step, ops::Symbols* symbols) {
  const auto first = known.sizes(start);
  const auto end = known.sizes(limit);
  const auto stride = known.sizes(step);
  if (stride && stride->front() == 0) fail("the step can't be 0");
  if (first && end && stride) {
    return max(ceil_div(end->front() - first->front(), stride->front()), 0);
  }
  if (symbols && !(known.tensor(start) && known.tensor(limit) && known.tensor(step))) {
    if (is_float(start.dtype()))
      return symbols->read(ops::maximum(ops::ceil((limit - start) / step), 0));
    const Value distance = cast(limit, DType::I64) - cast(start, DType::I64);
    return symbols->read(ops::steps_within(distance, cast(step, DType::I64)));
  }
  const auto number = [&](Value value, std::string_view role) {
    const std::optional<Tensor> element = known.tensor(value);
    if (!element) fail("the {} must follow from constants, but it is computed at run time", role);
    return element->double_at(0);
  };
  const double distance = round_to(start.dtype(), number(limit, "limit") - number(start, "start"));
  const double length = std::ceil(round_to(start.dtype(), distance / number(step, "step")));
  if (!(length < 0x1p62)) fail("can't make a range of {} elements", length);
  return static_cast<int64_t>(std::max(length, 0.0));
}

}  // namespace

Value known_range(KnownValues& known, Value start, Value limit, Value step, ops::Symbols* symbols) {
  const DType dtype = start.dtype();
  for (Value* operand : {&start, &limit, &step}) *operand = ops::widened(*operand);
  const Value steps = start.graph().add(Iota{range_length(known, start, limit, step, symbols)});
  Value result = cast(steps, start.dtype());
  if (known.sizes(step) != Shape{1}) result = result * step;
  if (known.sizes(start) != Shape{0}) result = result + start;
  return cast(result, dtype);
}

}  // namespace gw
