// Sequences of tensors, in terms of tensors.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ops/control.h"

namespace gw::onnx {

// What all elements of a sequence have in common.
struct ElementForm {
  DType dtype;
  std::vector<std::optional<Size>> sizes;  // Nothing for an axis along which they may differ.
  bool operator==(const ElementForm&) const = default;

  int rank() const { return static_cast<int>(sizes.size()); }
};

// Elements whose number or sizes only a run knows. Each is a strided view of one vector.
struct Pool {
  Value data;
  Value table;  // i64, with a row for each element: its start, its sizes and its strides.
  ElementForm form;

  const Size& length() const { return table.size(0); }
};

// The elements from a loop's earlier trips, which a trip doesn't get unless it needs them.
struct Hidden {
  const void* owner;
  std::function<void()> demand;  // Throws, so that the loop is translated again.
};

// The elements are the hidden or the pooled ones, and then those listed.
struct Sequence {
  std::optional<Pool> pool;
  std::optional<Hidden> hidden;
  std::vector<Value> listed;

  void reveal() const {
    if (hidden) hidden->demand();
  }
  bool is_list() const {
    reveal();
    return !pool;
  }
  Size length() const { return (is_list() ? 0 : pool->length()) + listed.size(); }
};

// Nothing for an empty list. These two throw Error for elements of several types or ranks.
std::optional<ElementForm> form_of(const Sequence& sequence);
std::optional<ElementForm> common_form(const std::optional<ElementForm>& lhs,
                                       const std::optional<ElementForm>& rhs);
// Without the sizes that only the body knows.
std::optional<ElementForm> seen_from_outside(std::optional<ElementForm> form,
                                             const ops::Body& body);

// `form` must hold for every element.
Pool pooled(Graph& graph, const Sequence& sequence, const ElementForm& form);
// Throws Error for an empty list.
Pool pooled(const Sequence& sequence);
// How much data its pool has.
Size pool_size(const Sequence& sequence);
// For data that will lie after `offset` others, which is an i64 scalar.
Pool moved_by(Pool pool, Value offset);

// The parts of `x` along an axis, with the lengths in an i64 vector. `each` is the length of all,
// if that is known.
Pool split_into_pool(Value x, int axis, Value lengths, const std::optional<Size>& each,
                     bool keeps_axis);
// A negative position counts from the end.
Value element_at(const Pool& pool, Value position, ops::Symbols& symbols);
Value concat_elements(const Pool& pool, int axis, bool is_new_axis, ops::Symbols& symbols);

}  // namespace gw::onnx
