// Recognises constants behind views, and knows what it would cost to compute them.
#pragma once

#include <optional>
#include <vector>

#include "passes/rewrite.h"

namespace gw::passes {

// Constants of up to this many elements may be copied and expanded freely.
inline constexpr int64_t small_constant = 4096;

// What lies under the value's views.
Value view_root(Value value);
// The same views of another root, which has the sizes of the value's own.
Value with_view_root(Value value, Value root);
// Whether a cast from `narrow` to `wide` is always exact.
bool holds_every_value(DType wide, DType narrow);
// Whether the value's sizes, and those in its op, are constants.
bool is_fixed(Value value);

// The scalar that every element of the value equals, if it is a view of such a constant.
std::optional<Tensor> uniform_element(Value value);
// The same as a double. Use it only to compare with small numbers.
std::optional<double> uniform_number(Value value);

// A Constant or an Iota, under views of fixed sizes.
class KnownValue {
 public:
  static std::optional<KnownValue> of(Value value);

  Value root() const { return chain_.back(); }
  // The most elements that any step of computing it holds.
  int64_t peak_count() const;
  // The bytes that a folded user may take the place of: 0 if a large constant has other users.
  int64_t replaceable_bytes(const Context& context) const;
  Tensor compute() const;

 private:
  std::vector<Value> chain_;  // From the value to its root.
};

}  // namespace gw::passes
