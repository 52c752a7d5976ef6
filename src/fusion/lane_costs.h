// What a formula costs with a vector's lanes along one of its axes. Costs are in operations on a
// vector, for each element.
#pragma once

#include <set>

#include "fusion/formula.h"

namespace gw {

// Whether elements so far apart are loaded as whole vectors and shuffled, and not one by one.
inline bool is_short_stride(int64_t stride, int lanes) { return stride > 1 && stride <= lanes / 2; }

class LaneCosts {
 public:
  LaneCosts(const Formula& formula, const Axis& axis, int lanes);

  // How many lanes are in use, on average.
  double filled() const { return filled_; }
  // Of one expression, apart from its operands.
  double own(ExprId id) const { return own_[id]; }
  // Of some expressions with all that they need, other than what is `given`.
  double of(const std::vector<ExprId>& roots, const std::set<ExprId>& given = {}) const;
  // Of the stores that are made for each element, and of running the loop.
  double of_stores() const;
  double of_loop() const;
  double total(const std::set<ExprId>& given = {}) const {
    return of(roots_of(formula_), given) + of_stores() + of_loop();
  }

 private:
  // The likely distance between neighbouring lanes. Nothing if it is irregular.
  std::optional<int64_t> stride_of(const Size& offset) const;
  double of_a_vector(const Expr& expr) const;

  const Formula& formula_;
  std::string index_;
  int lanes_;
  double extent_;
  double filled_;
  std::vector<bool> varying_;
  std::set<std::string> lane_symbols_;  // Of the lookups whose index differs between lanes.
  std::vector<double> own_;
};

// The expressions that are the same all along a coordinate, such as the logarithm of a row's sum.
std::set<ExprId> same_along(const Formula& formula, int coordinate);

// Whether a formula is clearly cheaper with lanes along coordinate `first` than along `second`,
// apart from the expressions that are `given`.
bool reads_better_along(const Formula& formula, int first, int second,
                        const std::set<ExprId>& given = {});

}  // namespace gw
