// The indices of a loop nest, and the arithmetic that carries them through reshapes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fusion/formula.h"

namespace gw {

// One expression for each axis of a tensor.
using Index = std::vector<Size>;

Size dot(const Index& index, const Shape& strides);

// A tensor's axes as loop axes. Where a reshape would divide an index, its axis can be split into
// factors, which makes the index affine again.
class Domain {
 public:
  explicit Domain(const Shape& shape);

  // The point of the tensor that the loop axes stand for.
  Index index() const;
  // The loop axes of some of the tensor's axes.
  Coordinate coordinate(const Axes& axes) const;
  // A new index that isn't a loop's, with values in [0, extent).
  std::string add_index(const Size& extent);

  // The index of the same element after a reshape.
  Index reshape(const Index& index, const Shape& from, const Shape& to) const;
  bool always_nonnegative(const Size& size) const;

  // Splits an axis so that a division in `size` goes away, if one can. Indices made earlier are
  // then stale.
  bool split_to_simplify(const Size& size);

 private:
  struct Interval {
    Size low;
    Size high;
  };
  std::optional<Interval> bounds(const Size& size) const;
  std::optional<Interval> bounds(const Size::Factor& factor) const;
  bool always_below(const Size& size, const Size& limit) const;
  Size quotient(const Size& dividend, const Size& divisor) const;
  bool split_for_division(const Size& dividend, const Size& divisor);

  std::vector<Coordinate> axes_;
  std::map<std::string, Size> extents_;
};

// Whether `size` divides an index.
bool divides_index(const Size& size);

}  // namespace gw
