// The one emitter of formulas: the value of an expression at a point of the loop nest, as a vector.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "codegen/ir/memory.h"
#include "fusion/formula.h"

namespace gw::codegen {

// Runs `body` on a scalar index, counted from the end if negative, or reports it as out of range.
void with_checked_index(const Val& given, const Size& extent,
                        const std::function<void(const Size&)>& body);

// Where the storages of a formula lie.
class Memory {
 public:
  virtual ~Memory() = default;
  virtual Pointer buffer(int storage) = 0;
  // For a constant that is stored only in a packed form.
  struct Table {
    bool keeps_order;  // If so, `read` takes several lanes.
    std::function<Val(const Size& offset, const Lanes& lanes)> read;
  };
  // Nothing for a storage that is read from its buffer.
  virtual std::optional<Table> packed_table(int storage, bool is_gathered) = 0;
};

// A point remembers the values that it has emitted, so use it only in the region that made it.
class Point {
 public:
  using Visit = std::function<void(Point& point, const Size& position)>;

  // A point with no coordinate set.
  Point(Builder& builder, const Formula& formula, Memory& memory)
      : builder_(&builder), formula_(&formula), memory_(&memory) {}

  const Formula& formula() const { return *formula_; }
  Builder& builder() const { return *builder_; }
  const Lanes& lanes() const { return lanes_; }

  Point at(int coordinate, const Size& position) const;
  // With lanes that run on from `position`. They must stay within the coordinate's last axis.
  Point at(int coordinate, const Size& position, const Lanes& lanes) const;
  // Visits the positions [begin, end) of a coordinate, in vectors of `width` lanes. With a width
  // of 1, lanes along another coordinate are kept. A vector ends early where a guard changes.
  void sweep(int coordinate, const Size& begin, const Size& end, int width,
             const Visit& visit) const;

  // Each vector that it reads or writes in order also starts fetching what lies `distance` further
  // along the coordinate.
  Point fetching_ahead(int coordinate, int64_t distance, Cache into) const;

  // A scalar if the expression is the same in all lanes.
  Val value(ExprId id);
  // The formula's first value.
  Val value() { return value(formula_->values[0]); }
  // Supplies an expression that is already computed.
  void define(ExprId id, const Val& value) { known_[id] = value; }
  void store(const Store& store);
  void store_all();
  // What `store` would start fetching.
  void fetch_for(const Store& store) const { fetch_ahead({store.storage, store.offset}); }
  Pointer address(const Load& load) const;

  std::vector<Val> anchor_results;

 private:
  struct Fetch {
    std::string index;
    int64_t distance;
    Cache into;
  };

  // Some positions of an axis, and what to do at them.
  struct Stretch {
    const Axis& axis;
    Size begin;
    Size end;
    const Visit& visit;
  };
  // The undecided guards that some expressions reach, and what else they reach on the way.
  struct Reach {
    std::vector<ExprId> guards;
    std::vector<ExprId> others;
  };

  void sweep_axis(const Axis& axis, const Size& begin, const Size& end, int width,
                  const Visit& visit) const;
  void sweep_vectors(const Stretch& stretch) const;
  Point with_axes(const Coordinate& axes, const Size& position) const;
  void run_along(const Axis& axis, const Lanes& lanes);
  Size resolve(const Size& size) const { return substitute(size, indices_); }
  // How a size changes from lane to lane. Nothing if it does so irregularly.
  std::optional<Size> lane_stride(const Size& size) const;
  Point single_lane(const Size& lane) const;
  Variable result_variable(ExprId id) const;
  void fetch_ahead(const Load& place) const;

  Val compute(ExprId id);
  Val loaded(ExprId id, const Load& source);
  Val lane_by_lane(ExprId id) const;

  // In point_guards.cpp.
  using Flags = std::shared_ptr<const std::vector<bool>>;
  void sweep_between_guards(const Stretch& stretch) const;
  void sweep_each_side(const Stretch& stretch) const;
  void sweep_with_cuts(const Stretch& stretch) const;
  Reach reach(const std::vector<ExprId>& roots) const;
  std::optional<int64_t> size_with_separate_sides(const std::vector<ExprId>& roots,
                                                  int64_t around) const;
  bool can_resolve(const Size& size) const;
  bool is_aligned(const Size& margin, const Size& stride) const;
  void find_next_change(const std::vector<ExprId>& roots, const std::vector<bool>& leads_to_one,
                        const Variable& distance) const;
  bool can_mask(ExprId id) const;
  Val guarded(ExprId id, const Guard& guard);
  Val masked(const Guard& guard, int64_t stride);

  // In point_lookups.cpp.
  std::vector<const Lookup*> fixed_lookups() const;
  void with_lookups(std::span<const Lookup* const> lookups,
                    const std::function<void(const Point&)>& body) const;
  Val looked_up(ExprId id, const Lookup& lookup);
  Val looked_up_in_each_lane(ExprId id, const Lookup& lookup);
  bool can_pick_from_a_vector(const Lookup& lookup) const;
  bool mentions_lane_indices(const Size& size) const;
  std::optional<Val> gathered(const Load& source) const;

  Builder* builder_;
  const Formula* formula_;
  Memory* memory_;
  bool is_gathering_ = false;
  std::map<std::string, Size> indices_;
  std::map<std::string, Val> lane_indices_;  // The symbols of lookups that differ between lanes.
  Lanes lanes_;
  std::string lane_index_;
  std::optional<Fetch> fetch_;
  Flags varying_;  // By expression: whether it differs between lanes.
  Flags settled_;  // By expression, or null: whether it is a guard that all lanes pass or all fail.
  std::map<ExprId, ExprId> sides_;  // The side that some guards are known to take.
  bool masks_guards_ = false;
  std::optional<Val> mask_;  // Then, the lanes that have passed the guards so far.
  std::map<ExprId, Val> known_;
};

}  // namespace gw::codegen
