// The points are 0, some pairs p and -p, and infinity, in that order. The two of a pair share the
// even and the odd half of each sum.
#include "codegen/cpu/winograd_transform.h"

#include <cmath>
#include <optional>
#include <span>

#include "codegen/maths/arithmetic.h"
#include "schedule/cpu/winograd.h"

namespace gw::codegen {
namespace {

const std::vector<double>& pairs_of(const WinogradTransform& transform) {
  return cpu::winograd_pairs(transform.points());
}

// The product of s - p^2 over the pairs but `skipped`, as a polynomial in s. Lowest power first.
std::vector<double> vanishing_at(std::span<const double> pairs, double skipped = 0) {
  std::vector<double> product{1};
  for (const double pair : pairs) {
    if (pair == skipped) continue;
    product.insert(product.begin(), 0);
    for (size_t i = 0; i + 1 < product.size(); ++i) product[i] -= pair * pair * product[i + 1];
  }
  return product;
}

// A weighted sum that takes no step for a weight of 0, and no multiplication for one of 1.
class Sum {
 public:
  Sum& add(double weight, const Val& x) {
    if (weight == 0) return *this;
    if (!total_) {
      total_ = weight == 1 ? x : x * real_like(x, weight);
    } else if (std::abs(weight) == 1) {
      total_ = weight > 0 ? *total_ + x : *total_ - x;
    } else {
      total_ = multiply_add(x, real_like(x, weight), *total_);
    }
    return *this;
  }
  Val total() const { return *total_; }

 private:
  std::optional<Val> total_;
};

// The sum of weights[k] * values[first + 2k]. The last weight is 1, and so goes first.
Val every_other(const std::vector<double>& weights, const std::vector<Val>& values, size_t first) {
  Sum sum;
  for (size_t k = weights.size(); k-- > 0;) sum.add(weights[k], values[first + 2 * k]);
  return sum.total();
}

}  // namespace

std::vector<double> WinogradTransform::filter_row(int point) const {
  std::vector<double> row(taps);
  if (point == points() - 1) {
    row.back() = 1;
    return row;
  }
  std::vector<double> finite{0};
  for (const double pair : pairs_of(*this)) finite.insert(finite.end(), {pair, -pair});
  const double x = finite[point];
  double norm = 1;
  for (const double other : finite) norm *= other == x ? 1 : x - other;
  for (int tap = 0; tap < taps; ++tap) row[tap] = std::pow(x, tap) / norm;
  return row;
}

std::vector<Val> WinogradTransform::transform_inputs(const std::vector<Val>& inputs) const {
  if (points() == 1) return inputs;
  const std::vector<double>& pairs = pairs_of(*this);
  std::vector<Val> result{every_other(vanishing_at(pairs), inputs, 0)};
  for (const double pair : pairs) {
    const Val even = every_other(vanishing_at(pairs, pair), inputs, 2);
    const Val odd = every_other(vanishing_at(pairs, pair), inputs, 1);
    for (const double point : {pair, -pair})
      result.push_back(Sum().add(1, even).add(point, odd).total());
  }
  result.push_back(every_other(vanishing_at(pairs), inputs, 1));
  return result;
}

std::vector<Val> WinogradTransform::transform_products(const std::vector<Val>& products) const {
  if (points() == 1) return products;
  std::vector<Sum> sums(outputs);
  sums.front().add(1, products.front());
  sums.back().add(1, products.back());
  size_t point = 1;
  for (const double pair : pairs_of(*this)) {
    const std::array halves{products[point] + products[point + 1],
                            products[point] - products[point + 1]};
    for (int output = 0; output < outputs; ++output)
      sums[output].add(std::pow(pair, output), halves[output % 2]);
    point += 2;
  }
  std::vector<Val> result(outputs);
  std::ranges::transform(sums, result.begin(), &Sum::total);
  return result;
}

// A tap is the first output for an input that is 1 under that tap, and 0 elsewhere.
std::vector<Val> WinogradTransform::recover_taps(const std::vector<Val>& values) const {
  const std::vector<double>& pairs = pairs_of(*this);
  std::vector<Val> result;
  for (int tap = 0; tap < taps; ++tap) {
    Sum sum;
    if (tap % 2 == 0) sum.add(vanishing_at(pairs)[tap / 2], values[0]);
    for (size_t i = 0; tap > 0 && i < pairs.size(); ++i) {
      const double weight =
          vanishing_at(pairs, pairs[i])[(tap - 1) / 2] * (tap % 2 == 0 ? 1 : pairs[i]);
      sum.add(weight, values[2 * i + 1]).add(tap % 2 == 0 ? weight : -weight, values[2 * i + 2]);
    }
    result.push_back(sum.total());
  }
  return result;
}

void transform_square(const WinogradAxes& axes, WinogradStep step,
                      const std::function<Val(int, int)>& element,
                      const std::function<void(int, int, const Val&)>& result) {
  std::vector<std::vector<Val>> rows;
  for (int column = 0; column < axes[1].points(); ++column) {
    std::vector<Val> line(axes[0].points());
    for (int row = 0; row < axes[0].points(); ++row) line[row] = element(row, column);
    line = (axes[0].*step)(line);
    rows.resize(line.size());
    for (size_t row = 0; row < line.size(); ++row) rows[row].push_back(line[row]);
  }
  for (int row = 0; row < std::ssize(rows); ++row) {
    const std::vector<Val> line = (axes[1].*step)(rows[row]);
    for (int column = 0; column < std::ssize(line); ++column) result(row, column, line[column]);
  }
}

}  // namespace gw::codegen
