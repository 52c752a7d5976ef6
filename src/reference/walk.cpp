#include "reference/walk.h"

namespace gw::reference {

Layout dense(const Dims& dims) { return {0, static_dims(row_major_strides(to_shape(dims)))}; }

Layout repeating(const Dims& dims) {
  Layout layout = dense(dims);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) layout.strides[axis] = 0;
  }
  return layout;
}

void for_each_run(const Dims& dims, const Layout& from, const Layout& to,
                  const std::function<void(const Run&)>& visit) {
  if (element_count(dims) == 0) return;
  Run run{1, from.offset, 1, to.offset, 1};
  size_t outer = dims.size();
  for (; outer > 0; --outer) {
    const size_t axis = outer - 1;
    if (run.length == 1) {
      run.from_step = from.strides[axis];
      run.to_step = to.strides[axis];
    }
    const bool continues = from.strides[axis] == run.length * run.from_step &&
                           to.strides[axis] == run.length * run.to_step;
    if (dims[axis] != 1 && !continues) break;
    run.length *= dims[axis];
  }

  Dims index(outer, 0);
  const auto advance = [&] {
    for (size_t axis = outer; axis-- > 0;) {
      const int64_t move = index[axis] + 1 < dims[axis] ? 1 : -index[axis];
      index[axis] += move;
      run.from += move * from.strides[axis];
      run.to += move * to.strides[axis];
      if (move == 1) return true;
    }
    return false;
  };
  visit(run);
  while (advance()) visit(run);
}

Taps::Taps(const Geometry& geometry, const Bindings& bindings, Dims input, Dims output)
    : geometry_(geometry),
      before_(evaluate(geometry.before, bindings)),
      input_(std::move(input)),
      output_(std::move(output)) {}

void Taps::append(int64_t output_pixel, Dims& pixels) const {
  const int64_t taps = count();
  for (int64_t tap = 0; tap < taps; ++tap) {
    int64_t position = output_pixel;
    int64_t offset = tap;
    int64_t pixel = 0;
    int64_t stride = 1;
    bool inside = true;
    for (int axis = geometry_.rank() - 1; axis >= 0; --axis) {
      const int64_t index = position % output_[axis + 1] * geometry_.strides[axis] +
                            offset % geometry_.window[axis] * geometry_.dilations[axis] -
                            before_[axis];
      inside = inside && index >= 0 && index < input_[axis + 1];
      pixel += index * stride;
      stride *= input_[axis + 1];
      position /= output_[axis + 1];
      offset /= geometry_.window[axis];
    }
    pixels.push_back(inside ? position * stride + pixel : padding);
  }
}

}  // namespace gw::reference
