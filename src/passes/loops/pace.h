// How each value of a loop's body changes from trip to trip, and which could be computed before it.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "passes/loops/draft.h"

namespace gw::passes {

// Each includes those before it.
enum class Pace : uint8_t {
  Constant,  // It follows from constants, and from the sizes around the loop.
  Fixed,     // Also from captured values.
  Counting,  // Also from the trip's number, by sums, products and views.
  Planned,   // Also from the trip's number in any way.
  Free,
};

// For the body as it is when this is made.
class Paces {
 public:
  explicit Paces(const LoopDraft& loop);

  Pace of(Value value) const { return paces_[value.id()]; }
  // Whether computing it before the loop can't fail where the loop wouldn't, as with no trips.
  bool can_move(Value value) const { return can_move_[value.id()]; }
  bool has_meaning_outside(const Shape& sizes) const;

 private:
  std::set<std::string> local_sizes_;
  std::vector<Pace> paces_;
  std::vector<bool> can_move_;
};

// Whether the op relies on something about sizes that has to be checked at run time.
bool has_requirement(Value value);
// Whether the op costs much more than reading its result would.
bool is_costly(Value value);
// Whether the value follows from constants and sizes alone, by no costly op. Weights are such
// values, in any spelling of dequantising.
bool is_plain_constant(Value value);

}  // namespace gw::passes
