#include "fusion/score_bound.h"

#include <algorithm>
#include <limits>

namespace gw {
namespace {

struct Interval {
  ExprId low;
  ExprId high;
  bool is_exact() const { return low == high; }
};

// Rounding is monotonic, so the same operations on the ends bound the rounded result too.
class Bounder {
 public:
  Bounder(Formula& formula, DType dtype) : formula_(formula), dtype_(dtype) {}

  std::optional<Interval> of(Fn fn, const std::vector<Interval>& in) {
    switch (fn) {
      case Fn::Cast: return Interval{apply(fn, {in[0].low}), apply(fn, {in[0].high})};
      case Fn::Neg: return Interval{apply(fn, {in[0].high}), apply(fn, {in[0].low})};
      case Fn::Tanh:
      case Fn::Erf: {
        // 1, or NaN where the operand may be NaN. A cap's bound mustn't hide a NaN key.
        const ExprId one = apply(Fn::Max, {apply(Fn::Min, {in[0].high, literal(1)}), literal(1)});
        return Interval{apply(Fn::Neg, {one}), one};
      }
      case Fn::Sin:
      case Fn::Cos: return Interval{literal(-1), literal(1)};
      case Fn::Add:
      case Fn::Min:
      case Fn::Max:
        return Interval{apply(fn, {in[0].low, in[1].low}), apply(fn, {in[0].high, in[1].high})};
      case Fn::Sub:
        return Interval{apply(fn, {in[0].low, in[1].high}), apply(fn, {in[0].high, in[1].low})};
      case Fn::Div:
        return in[1].is_exact() ? std::optional(corners(fn, in[0], in[1])) : std::nullopt;
      case Fn::Mul: return corners(fn, in[0], in[1]);
      case Fn::Select:
        if (!in[0].is_exact()) return std::nullopt;
        return Interval{apply(fn, {in[0].low, in[1].low, in[2].low}),
                        apply(fn, {in[0].low, in[1].high, in[2].high})};
      default: return std::nullopt;
    }
  }

  ExprId apply(Fn fn, std::vector<ExprId> operands) {
    return formula_.add({dtype_, Apply{fn, std::move(operands)}});
  }

  ExprId literal(double value) {
    return formula_.add({dtype_, Literal{Tensor::from_doubles(dtype_, {}, {&value, 1})}});
  }

 private:
  Interval corners(Fn fn, Interval lhs, Interval rhs) {
    std::vector<ExprId> ends{apply(fn, {lhs.low, rhs.low}), apply(fn, {lhs.high, rhs.high})};
    if (!lhs.is_exact() && !rhs.is_exact()) {
      ends.insert(ends.end(), {apply(fn, {lhs.low, rhs.high}), apply(fn, {lhs.high, rhs.low})});
    }
    Interval result{ends[0], ends[0]};
    for (size_t i = 1; i < ends.size(); ++i) {
      result = {apply(Fn::Min, {result.low, ends[i]}), apply(Fn::Max, {result.high, ends[i]})};
    }
    return result;
  }

  Formula& formula_;
  DType dtype_;
};

}  // namespace

std::optional<ExprId> add_score_bound(Formula& formula, ExprId score) {
  const bool could_mask = varying_along(formula, formula.coordinates.back().back().index)[score];
  if (!could_mask) return std::nullopt;

  std::vector<std::optional<Interval>> intervals;
  for (ExprId id = 0; id <= score; ++id) {
    const Expr expr = formula.exprs[id];
    Bounder bounder(formula, expr.dtype);
    std::vector<Interval> operands;
    for (const ExprId operand : operands_of(expr)) {
      if (intervals[operand]) operands.push_back(*intervals[operand]);
    }
    const bool all_bounded = operands.size() == operands_of(expr).size();

    std::optional<Interval> interval;
    if (expr.as<AnchorResult>()) {
      interval = Interval{bounder.apply(Fn::Neg, {id}), id};
    } else if (all_bounded && std::ranges::all_of(operands, &Interval::is_exact)) {
      interval = Interval{id, id};
    } else if (is_float(expr.dtype)) {
      if (all_bounded) interval = bounder.of(expr.as<Apply>()->fn, operands);
      // A select after any function can still mask.
      constexpr double infinity = std::numeric_limits<double>::infinity();
      if (!interval) interval = Interval{bounder.literal(-infinity), bounder.literal(infinity)};
    }
    intervals.push_back(interval);
  }
  return intervals[score]->high;
}

}  // namespace gw
