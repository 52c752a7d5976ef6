#include "codegen/ir/loops.h"

namespace gw::codegen {

void for_each_run(Builder& builder, const Size& begin, const Size& end, const Size& period,
                  const std::function<void(const Size&, const Size&, const Size&)>& body) {
  if (period == 0) return;
  if (begin == 0 && end == period) return body(0, 0, period);
  const bool whole = builder.is_multiple(begin, period) && builder.is_multiple(end, period);
  builder.loop(floor_div(begin, period), ceil_div(end, period), [&](const Size& run) {
    if (whole) return body(run, 0, period);
    const Size first = builder.let(max(begin - run * period, 0));
    body(run, first, builder.let(min(end - run * period, period)));
  });
}

void for_each_block(Builder& builder, const Size& begin, const Size& end, const Size& size,
                    const std::function<void(const Size&, const Size&)>& body) {
  const bool whole = builder.is_multiple(end - begin, size);
  builder.loop(begin, end, size, [&](const Size& first) {
    body(first, whole ? size : builder.let(min(size, end - first)));
  });
}

void for_each_vector(Builder& builder, const Size& begin, const Size& end, int width,
                     const std::function<void(const Size&, const Lanes&)>& body) {
  const Size length = end - begin;
  const Size rest = builder.is_multiple(length, width)
                        ? Size(0)
                        : builder.let(floor_mod(builder.let(length), width));
  builder.loop(begin, end - rest, width, [&](const Size& position) { body(position, {width}); });
  builder.when(builder.less(0, rest), [&] { body(builder.let(end - rest), {width, rest}); });
}

void fill(const Pointer& to, const Size& count, const Val& value, int width) {
  for_each_vector(*to.builder, 0, count, width, [&](const Size& position, const Lanes& lanes) {
    store(value, to + position, lanes);
  });
}

std::vector<Size> digits_of(Builder& builder, Size position, const Shape& extents) {
  std::vector<Size> digits(extents.size());
  if (digits.empty()) return digits;
  for (size_t axis = extents.size() - 1; axis > 0; --axis) {
    position = builder.let(position);
    const Size outer = builder.let(floor_div(position, extents[axis]));
    digits[axis] = builder.let(position - outer * extents[axis]);
    position = outer;
  }
  digits[0] = position;
  return digits;
}

}  // namespace gw::codegen
