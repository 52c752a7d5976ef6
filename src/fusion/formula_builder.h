// Turns graph values into formulas, by following their operands back to what is in memory.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "fusion/domain.h"
#include "fusion/kernel.h"

namespace gw {

// For each value by id, where to load it from. Others are computed where they are used.
using Locations = std::vector<std::optional<Placement>>;

// What the formulas of one kernel touched.
struct Footprint {
  std::set<Value> computed;
  std::set<Value> loaded;
  // Computed values that a reshape reads with a division in each lane.
  std::set<Value> irregular;
};

class FormulaBuilder {
 public:
  FormulaBuilder(Domain domain, const Locations& locations)
      : domain(std::move(domain)), locations_(locations) {}

  // An element of a value: loaded if it has a location, and otherwise computed.
  ExprId read(Value value, const Index& index);
  // An element of a value that has no anchor, computed from its operands.
  ExprId compute(Value value, const Index& index);
  ExprId load(Value value, const Placement& placement, const Index& index);

  Domain domain;
  Formula formula;
  Footprint footprint;

 private:
  ExprId pad(Value value, const Index& index);
  ExprId concat(Value value, const Index& index, std::span<const Size> starts, size_t first,
                size_t last);
  ExprId gather(Value value, const Index& index);
  ExprId guard(DType dtype, const Size& margin, const std::function<ExprId()>& inside,
               const std::function<ExprId()>& outside);

  const Locations& locations_;
  std::map<Value, std::vector<std::pair<Index, ExprId>>> known_;
};

// Calls `body` with the index of a point of `shape`, again after each split of an axis, until the
// offsets are as affine as they can be. `roles` lists the axes that make up each coordinate.
Formula build_formula(const Shape& shape, const std::vector<Axes>& roles,
                      const Locations& locations, Footprint& footprint,
                      const std::function<void(FormulaBuilder&, const Index&)>& body);

}  // namespace gw
