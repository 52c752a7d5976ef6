#include "tests/random/bounds.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "reference/control.h"
#include "reference/interpreter.h"
#include "tests/random/edit.h"

namespace gw::random {
namespace {

constexpr double unknown = std::numeric_limits<double>::infinity();

struct Precision {
  double step;  // Relative, between neighbouring numbers.
  double least;
  double largest;
};

Precision precision_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return {0x1p-10, 0x1p-24, 65504};
    case DType::BF16: return {0x1p-7, 1e-37, 3e38};
    case DType::F32: return {0x1p-23, 1e-37, 3e38};
    default: return {0x1p-52, 1e-307, 1e308};
  }
}

double at(const Tensor& doubles, int64_t index) { return doubles.elements<double>()[index]; }

template <typename Element>
Tensor tabulate(const Tensor& like, const Element& element) {
  Tensor result(DType::F64, like.dims());
  const std::span<double> elements = result.mutable_elements<double>();
  for (int64_t i = 0; i < result.count(); ++i) elements[i] = element(i);
  return result;
}

// Applies `element` to each centre and radius.
template <typename Element>
Tensor mapped(const Bounds& bounds, const Element& element) {
  return tabulate(bounds.centre, [&](int64_t i) {
    return element(bounds.centre.double_at(i), at(bounds.radius, i));
  });
}

double finite_magnitude(double value) { return std::isfinite(value) ? std::abs(value) : 0; }
double reach(double centre, double radius) { return finite_magnitude(centre) + radius; }
double magnitude(double centre, double /*radius*/) { return finite_magnitude(centre); }

double radius_alone(double /*centre*/, double radius) { return radius; }

Tensor all_unknown(const Tensor& like) {
  return tabulate(like, [](int64_t) { return unknown; });
}

bool are_exact(std::span<const Bounds> all) {
  return std::ranges::all_of(all, [](const Bounds& bounds) {
    return std::ranges::count(bounds.radius.elements<double>(), 0) == bounds.radius.count();
  });
}

double distance(double lhs, double rhs) {
  if (lhs == rhs || (std::isnan(lhs) && std::isnan(rhs))) return 0;
  return std::isfinite(lhs) && std::isfinite(rhs) ? std::abs(lhs - rhs) : unknown;
}

// Finds the radius of one node from the bounds of its operands.
class Analysis {
 public:
  Analysis(const Op& op, const std::vector<Bounds>& operands, DType dtype, const Tensor& centre,
           double code_step)
      : op_(op),
        in_(operands),
        dtype_(dtype),
        centre_(centre),
        precision_(precision_of(dtype)),
        code_step_(code_step) {}

  Tensor operator()(const Pointwise& op) const {
    if (op.fn == Fn::Select) {
      return tabulate(centre_, [&](int64_t i) {
        const Bounds& chosen = in_[in_[0].centre.integer_at(i) != 0 ? 1 : 2];
        return at(in_[0].radius, i) + at(chosen.radius, i);
      });
    }
    const Tensor spread = is_float(in_[0].dtype) ? corner_spread() : in_[0].radius;
    return tabulate(centre_, [&](int64_t i) {
      if (std::isinf(at(in_[0].radius, i) + at(in_.back().radius, i))) return unknown;
      if (!is_float(in_[0].dtype)) return 0.0;
      if (may_jump(op.fn, i)) return unknown;
      if (!is_float(dtype_)) return at(spread, i) > 0 ? unknown : 0;
      return rounded(op.fn, at(spread, i), i);
    });
  }

  Tensor operator()(const Gather& /*op*/) const {
    return are_exact(std::span(in_).subspan(1)) ? over(op_, radius_alone) : all_unknown(centre_);
  }
  Tensor operator()(const Scatter& op) const {
    if (!are_exact(std::span(in_).subspan(2))) return all_unknown(centre_);
    return op.reduction ? reduced(*op.reduction, Scatter{op.axis, Reduction::Sum})
                        : over(op_, radius_alone);
  }

  // A row's order is known if no two neighbours in it can change places.
  Tensor operator()(const Sort& op) const {
    const int64_t length = in_[0].centre.dims().back();
    const int64_t count = centre_.dims().back();
    const Tensor order = fold(Sort{op.descending, length}, {&in_[0].centre, 1});
    double radius = 0;
    return tabulate(centre_, [&](int64_t i) {
      if (i % count != 0) return radius;
      const int64_t first = i / count * length;
      for (int64_t next = first + 1; next < first + length; ++next) {
        const int64_t lhs = first + order.integer_at(next - 1);
        const int64_t rhs = first + order.integer_at(next);
        const double both = at(in_[0].radius, lhs) + at(in_[0].radius, rhs);
        const double gap = distance(in_[0].centre.double_at(lhs), in_[0].centre.double_at(rhs));
        if (both > 0 && gap <= both) return radius = unknown;
      }
      return radius = 0;
    });
  }
  Tensor operator()(const Suppress& /*op*/) const {
    return are_exact(in_) ? Tensor(DType::F64, centre_.dims()) : all_unknown(centre_);
  }

  // Each term is a sum in f64 over its whole row, with factors of at most 1. None has a window.
  Tensor operator()(const Fourier& op) const {
    const Dims& dims = in_[0].centre.dims();
    const int64_t elements = dims.end()[-2] * dims.back();
    const int64_t results = centre_.dims().end()[-2] * 2;
    double spread = 0;
    return tabulate(centre_, [&](int64_t i) {
      if (i % results == 0) {
        spread = 0;
        for (int64_t j = i / results * elements; j < (i / results + 1) * elements; ++j) {
          const double error =
              16 * precision_of(DType::F64).step * std::abs(in_[0].centre.double_at(j));
          spread +=
              (at(in_[0].radius, j) + error) / static_cast<double>(op.inverse ? dims.end()[-2] : 1);
        }
      }
      return std::isfinite(spread) ? with_steps(spread, 1, std::abs(at(centre_, i))) : unknown;
    });
  }

  Tensor operator()(const ReadSize& /*op*/) const { return in_[0].radius; }

  Tensor operator()(const Scan& op) const {
    return reduced(op.reduction, Scan{Reduction::Sum, op.axis});
  }
  Tensor operator()(const Reduce& op) const {
    return reduced(op.reduction, Reduce{Reduction::Sum, op.axes});
  }
  Tensor operator()(const Window& op) const {
    return reduced(op.reduction, Window{Reduction::Sum, op.geometry});
  }
  Tensor operator()(const MatMul& /*op*/) const { return products(in_[0].centre.dims().back()); }
  Tensor operator()(const Conv& op) const {
    const Tensor direct =
        products(in_[1].centre.count() / std::max<int64_t>(centre_.dims().back(), 1));
    const Dims ones(op.geometry.rank(), 1);
    const bool may_be_winograd =
        op.geometry.rank() <= 2 && op.groups == 1 && op.geometry.window != ones &&
        op.geometry.strides == ones && op.geometry.dilations == ones &&
        std::ranges::all_of(op.geometry.window, [](int64_t taps) { return taps % 2 == 1; });
    return may_be_winograd && dtype_ != DType::F64 && is_float(dtype_) ? as_winograd(direct)
                                                                       : direct;
  }

  // Radii move with their elements.
  Tensor operator()(const auto& /*movement*/) const {
    if (in_.empty()) return {DType::F64, centre_.dims()};
    std::vector<Tensor> radii;
    for (const Bounds& operand : in_) radii.push_back(operand.radius);
    return fold(op_, radii);
  }

 private:
  // Applies `op` to a function of each centre and radius. Indices stay as they are.
  Tensor over(const Op& op, const auto& element) const {
    const size_t mapped_operands = std::holds_alternative<Scatter>(op) ? 2 : 1;
    std::vector<Tensor> operands;
    for (const Bounds& operand : in_) {
      operands.push_back(operands.size() < mapped_operands ? mapped(operand, element)
                                                           : operand.centre);
    }
    return fold(op, operands);
  }

  // How far the result moves when each operand goes to either end of its range.
  Tensor corner_spread() const {
    Tensor spread(DType::F64, centre_.dims());
    for (size_t corner = 0; corner < size_t{1} << in_.size(); ++corner) {
      std::vector<Tensor> ends;
      for (const Bounds& operand : in_) {
        const double side = (corner >> ends.size()) % 2 == 0 ? -1 : 1;
        ends.push_back(
            mapped(operand, [&](double centre, double radius) { return centre + side * radius; }));
      }
      const Tensor moved = fold(op_, ends);
      spread = tabulate(spread, [&](int64_t i) {
        return std::max(at(spread, i), distance(moved.double_at(i), centre_.double_at(i)));
      });
    }
    return spread;
  }

  // Whether the function has a pole or a step that the ends of the ranges don't show. The sign of
  // a zero isn't specified, so even an exact 0 is on both sides of a pole.
  bool may_jump(Fn fn, int64_t i) const {
    const double lhs = at(in_[0].centre, i);
    const double rhs = at(in_.back().centre, i);
    const double lhs_radius = at(in_[0].radius, i);
    const double rhs_radius = at(in_.back().radius, i);
    const double both = lhs_radius + rhs_radius;
    switch (fn) {
      case Fn::Div: return std::abs(rhs) <= rhs_radius && (both > 0 || std::abs(lhs) > 0);
      case Fn::Pow: return std::abs(lhs) <= lhs_radius && rhs <= rhs_radius;
      case Fn::Rem:
        return both > 0 &&
               (std::abs(rhs) <= rhs_radius ||
                std::trunc((std::abs(lhs) + lhs_radius) / (std::abs(rhs) - rhs_radius)) >
                    (std::abs(lhs) - lhs_radius) / (std::abs(rhs) + rhs_radius));
      // Attention may skip the keys that an added mask hides, and with them a NaN score.
      case Fn::Add: return std::isnan(lhs) && rhs <= -1e4;
      case Fn::Equal: return both > 0 && std::abs(lhs - rhs) <= both;
      case Fn::Cast: return dtype_ == DType::Bool && both > 0 && std::abs(lhs) <= lhs_radius;
      default: return false;
    }
  }

  // Adds the function's own rounding. A sum's is relative to its terms, since it may be regrouped.
  double rounded(Fn fn, double spread, int64_t i) const {
    const double result = finite_magnitude(at(centre_, i));
    switch (fn) {
      case Fn::Add:
      case Fn::Sub:
        return with_steps(
            spread, 1,
            finite_magnitude(at(in_[0].centre, i)) + finite_magnitude(at(in_[1].centre, i)));
      case Fn::Mul:
      case Fn::Div:
      case Fn::Sqrt: return with_steps(spread, 1, result);
      case Fn::Sin:
      case Fn::Cos: return with_steps(at(in_[0].radius, i), 2, result);
      case Fn::Exp:
      case Fn::Log:
      case Fn::Tanh:
      case Fn::Erf:
      case Fn::Asin:
      case Fn::Acos:
      case Fn::Atan:
      case Fn::Pow: return with_steps(spread, 4, result);
      default: return spread;
    }
  }

  double with_steps(double spread, double steps, double scale) const {
    const double radius = spread + steps * (precision_.step * (scale + spread) + precision_.least);
    return scale + radius <= precision_.largest ? radius : unknown;
  }

  // Rounding errors in a sum add up like a random walk. Narrow floats are summed in f32,
  // except by a scatter, which stores each step.
  double steps_in_sum(double terms) const {
    if (std::holds_alternative<Scatter>(op_)) return terms;
    return 1 + std::sqrt(terms) * std::min(precision_of(DType::F32).step / precision_.step, 1.0);
  }

  Tensor reduced(Reduction reduction, const Op& sum) const {
    Tensor radii = over(sum, radius_alone);
    if (!is_float(dtype_)) return radii;
    const Tensor terms = over(sum, [](double, double) { return 1; });
    if (reduction == Reduction::Sum) {
      const Tensor scale = over(sum, magnitude);
      return tabulate(centre_, [&](int64_t i) {
        return with_steps(at(radii, i), steps_in_sum(at(terms, i)), at(scale, i));
      });
    }
    if (reduction == Reduction::Product) {
      const Tensor most = over(op_, reach);
      // No partial product is larger, so this bounds overflow, and what an underflow loses.
      const Tensor peak = over(
          op_, [](double centre, double radius) { return std::max(reach(centre, radius), 1.0); });
      return tabulate(centre_, [&](int64_t i) {
        if (at(peak, i) > precision_.largest || std::isinf(at(centre_, i))) return unknown;
        const double result = finite_magnitude(at(centre_, i));
        return with_steps(std::abs(at(most, i) - result) + at(peak, i) * precision_.least,
                          at(terms, i), result);
      });
    }
    const Tensor low = over(op_, std::minus<>());
    const Tensor high = over(op_, std::plus<>());
    return tabulate(centre_, [&](int64_t i) {
      if (std::isinf(at(radii, i))) return unknown;
      return std::max(distance(at(low, i), at(centre_, i)), distance(at(high, i), at(centre_, i)));
    });
  }

  double rounding_by_codes(int64_t depth) const {
    if (code_step_ == 0 || !is_float(dtype_) || dtype_ == DType::F64) return 0;
    double error = 2 * code_step_ * std::sqrt(static_cast<double>(depth));
    for (const Bounds& operand : in_) {
      double largest = std::numeric_limits<float>::min();
      for (int64_t i = 0; i < operand.centre.count(); ++i)
        largest = std::max(largest, finite_magnitude(operand.centre.double_at(i)));
      error *= largest;
    }
    return error;
  }

  Tensor products(int64_t depth) const {
    const auto both = [&](const auto& lhs, const auto& rhs) {
      return fold(op_, std::vector{mapped(in_[0], lhs), mapped(in_[1], rhs)});
    };
    const auto may_be_zero = [](double centre, double size) {
      return size > 0 && std::abs(centre) <= size;
    };
    const auto is_extreme = [](double centre, double /*radius*/) { return !std::isfinite(centre); };
    const Tensor scale = both(magnitude, magnitude);
    const Tensor from_lhs = both(radius_alone, reach);
    const Tensor from_rhs = both(magnitude, radius_alone);
    const Tensor lhs_doubts = both(may_be_zero, is_extreme);
    const Tensor rhs_doubts = both(is_extreme, may_be_zero);
    const double from_codes = rounding_by_codes(depth);
    return tabulate(centre_, [&](int64_t i) {
      // An infinity may meet a weight that has been rounded to 0.
      if (from_codes > 0 && !std::isfinite(at(centre_, i))) return unknown;
      const double spread = at(from_lhs, i) + at(from_rhs, i) + from_codes;
      if (!std::isfinite(spread) || at(lhs_doubts, i) + at(rhs_doubts, i) > 0) return unknown;
      if (!is_float(dtype_)) return 0.0;
      return with_steps(spread, steps_in_sum(static_cast<double>(depth)), at(scale, i));
    });
  }

  // Winograd's rounding errors spread over a square, so they scale with the largest sum nearby. An
  // infinity there meets weights that were transformed back, of which a zero may not be exact.
  Tensor as_winograd(const Tensor& direct) const {
    const Tensor scale =
        fold(op_, std::vector{mapped(in_[0], magnitude), mapped(in_[1], magnitude)});
    const size_t rank = centre_.dims().size() - 2;
    const Geometry nearby{Dims(rank, 7), Dims(rank, 1), Dims(rank, 1), Shape(rank, 3),
                          Shape(rank, 3)};
    const Tensor largest = fold(Window{Reduction::Max, nearby}, {&scale, 1});
    const bool has_zero = std::ranges::count(in_[1].centre.elements<double>(), 0) > 0;
    return tabulate(centre_, [&](int64_t i) {
      if (has_zero && std::isnan(at(centre_, i))) return unknown;
      return at(direct, i) + 8 * precision_of(DType::F32).step * at(largest, i);
    });
  }

  const Op& op_;
  const std::vector<Bounds>& in_;
  DType dtype_;
  const Tensor& centre_;
  Precision precision_;
  double code_step_;
};

// The drawn bodies only move elements, so they can move the radii too.
Tensor radius_of_part(Value part, const Tensor& centre, const std::vector<Bounds>& all,
                      Bindings sizes) {
  const Value control = part.operand(0);
  std::vector<Tensor> operands;
  for (const Value operand : control.operands()) {
    const Bounds& bounds = all[operand.id()];
    const bool steers = operands.size() < (control.as<If>() ? 1 : 2);
    if (steers && !are_exact({&bounds, 1})) return all_unknown(centre);
    operands.push_back(steers ? bounds.centre : bounds.radius);
  }
  return reference::run_control(control.op(), operands, sizes,
                                ignore_progress)[part.as<Part>()->index];
}

bool is_nan_guard(Value value) { return value.is(Fn::Select) && value.operand(0).is(Fn::IsNan); }

// For each element, tolerance * (|centre| + the median magnitude of those that are known).
Tensor tolerances(const Bounds& bounds) {
  std::vector<double> magnitudes;
  for (int64_t i = 0; i < bounds.centre.count(); ++i) {
    const double size = finite_magnitude(bounds.centre.double_at(i));
    if (size > at(bounds.radius, i)) magnitudes.push_back(size);
  }
  if (magnitudes.empty()) magnitudes.push_back(0);
  const auto middle = magnitudes.begin() + std::ssize(magnitudes) / 2;
  std::ranges::nth_element(magnitudes, middle);
  const double tolerance = !is_float(bounds.dtype) ? 0 : bounds.dtype == DType::F64 ? 1e-12 : 2e-5;
  return mapped(bounds, [&](double centre, double /*radius*/) {
    return tolerance * (finite_magnitude(centre) + *middle);
  });
}

}  // namespace

std::vector<Bounds> output_bounds(const Graph& graph, const std::map<std::string, Tensor>& inputs,
                                  Bindings sizes, double code_step) {
  std::vector<Bounds> all;
  const auto observe = [&](Value value, const Tensor& centre) {
    if (value.as<ReadSize>()) sizes[value.as<ReadSize>()->symbol] = centre.integer_at(0);
    if (value.as<Suppress>()) sizes[value.as<Suppress>()->symbol] = centre.dims()[0];
    if (control_of(value.op())) return all.push_back({value.dtype()});
    if (value.as<Part>()) {
      return all.push_back({value.dtype(), centre, radius_of_part(value, centre, all, sizes)});
    }
    std::vector<Bounds> operands;
    for (const Value operand : value.operands()) operands.push_back(all[operand.id()]);
    if (value.as<MatMul>() && is_nan_guard(value.operand(0))) {
      // Attention may ignore the values that it gives no weight, even if they aren't finite.
      operands[0].radius = mapped(operands[0], [](double /*centre*/, double radius) {
        return radius + std::numeric_limits<double>::min();
      });
    }
    const Op op = with_sizes(value.op(), sizes);
    all.push_back({value.dtype(), centre,
                   std::visit(Analysis(op, operands, value.dtype(), centre, code_step), op)});
  };
  interpret(graph, inputs, {.observe = observe});
  std::vector<Bounds> outputs;
  for (const Output& output : graph.outputs()) outputs.push_back(all[output.value.id()]);
  return outputs;
}

std::optional<std::string> disagreement(const Tensor& got, const Bounds& want) {
  const Type got_type{got.dtype(), to_shape(got.dims())};
  const Type want_type{want.dtype, to_shape(want.centre.dims())};
  if (got_type != want_type) {
    return fmt::format("got {}, not {}", to_string(got_type), to_string(want_type));
  }
  const Tensor tolerance = tolerances(want);
  for (int64_t i = 0; i < got.count(); ++i) {
    const double allowed = std::max(at(want.radius, i), at(tolerance, i));
    const bool agrees = is_float(want.dtype)
                            ? distance(got.double_at(i), at(want.centre, i)) <= allowed
                            : got.integer_at(i) == want.centre.integer_at(i) || allowed == unknown;
    if (agrees) continue;
    return fmt::format("element {} of {} is {}, not {} within {:.2}", i, to_string(want_type),
                       got.double_at(i), want.centre.double_at(i), allowed);
  }
  return std::nullopt;
}

double tight_share(const Bounds& bounds) {
  const Tensor tolerance = tolerances(bounds);
  double tight = 0;
  for (int64_t i = 0; i < tolerance.count(); ++i) {
    const double radius = at(bounds.radius, i);
    const bool is_exact = !std::isfinite(bounds.centre.double_at(i)) && radius < unknown;
    if (is_exact || radius <= std::max(at(tolerance, i), 1e-30)) ++tight;
  }
  return tolerance.count() == 0 ? 1 : tight / static_cast<double>(tolerance.count());
}

}  // namespace gw::random
