// The index arithmetic that several ops share: strided runs, and the taps of a window.
#pragma once

#include <functional>
#include <span>

#include "graph/op.h"

namespace gw::reference {

// Element (i, j...) of an array lies at offset + i * strides[0] + j * strides[1]...
struct Layout {
  int64_t offset = 0;
  Dims strides;
};
Layout dense(const Dims& dims);
// Dense, but an axis of size 1 repeats.
Layout repeating(const Dims& dims);

// `length` evenly spaced elements of two arrays.
struct Run {
  int64_t length;
  int64_t from;
  int64_t from_step;
  int64_t to;
  int64_t to_step;
};
// Covers `dims` in row-major order, with runs as long as both layouts allow.
void for_each_run(const Dims& dims, const Layout& from, const Layout& to,
                  const std::function<void(const Run&)>& visit);

// Which input pixels a window covers. A pixel is a flat index over the batch and spatial axes.
class Taps {
 public:
  static constexpr int64_t padding = -1;

  Taps(const Geometry& geometry, const Bindings& bindings, Dims input, Dims output);
  int64_t count() const { return element_count(geometry_.window); }
  // Appends count() pixels, in the window's row-major order.
  void append(int64_t output_pixel, Dims& pixels) const;

 private:
  Geometry geometry_;
  Dims before_;
  Dims input_;
  Dims output_;
};

}  // namespace gw::reference
