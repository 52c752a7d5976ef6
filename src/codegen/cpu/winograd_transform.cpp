// F(2,3) evaluates at 0, 1, -1 and infinity, and F(4,3) at 0, a, -a, b, -b and infinity.
#include "codegen/cpu/winograd_transform.h"

#include "codegen/arithmetic.h"

namespace gw::codegen {
namespace {

// These round less than the usual 1 and 2, and their powers are exact in f32.
constexpr double a = 0.625;
constexpr double b = 1.5;

std::vector<double> finite_points(int outputs) {
  return outputs == 2 ? std::vector<double>{0, 1, -1} : std::vector<double>{0, a, -a, b, -b};
}

Val plus(const Val& sum, double factor, const Val& x) {
  return multiply_add(x, real_like(x, factor), sum);
}

}  // namespace

std::array<double, 3> WinogradTransform::filter_row(int point) const {
  if (point == points() - 1) return {0, 0, 1};
  const std::vector<double> all = finite_points(outputs);
  const double x = all[point];
  double norm = 1;
  for (const double other : all) norm *= other == x ? 1 : x - other;
  return {1 / norm, x / norm, x * x / norm};
}

std::vector<double> WinogradTransform::tap_row(int tap) const {
  std::vector<double> row(points());
  if (tap == 0) row.front() = 1 / filter_row(0)[0];
  if (tap == 1) row[2] = -(row[1] = 0.5 / filter_row(1)[1]);
  if (tap == 2) row.back() = 1;
  return row;
}

std::vector<Val> WinogradTransform::transform_inputs(const std::vector<Val>& inputs) const {
  const std::vector<Val>& d = inputs;
  if (outputs == 2) return {d[2] - d[0], d[2] + d[1], d[2] - d[1], d[3] - d[1]};
  const auto outer = [&](int first) {
    const Val partly = plus(d[first + 4], -(a * a + b * b), d[first + 2]);
    return plus(partly, a * a * b * b, d[first]);
  };
  std::vector<Val> result{outer(0)};
  for (const auto& [point, other] : {std::pair(a, b), std::pair(b, a)}) {
    const Val even = plus(d[4], -other * other, d[2]);
    const Val odd = plus(d[3], -other * other, d[1]);
    result.insert(result.end(), {plus(even, point, odd), plus(even, -point, odd)});
  }
  result.push_back(outer(1));
  return result;
}

std::vector<Val> WinogradTransform::transform_products(const std::vector<Val>& products) const {
  const std::vector<Val>& m = products;
  const Val even_a = m[1] + m[2];
  const Val odd_a = m[1] - m[2];
  if (outputs == 2) return {m[0] + even_a, odd_a + m[3]};
  const Val even_b = m[3] + m[4];
  const Val odd_b = m[3] - m[4];
  return {m[0] + even_a + even_b, plus(odd_a * real_like(odd_a, a), b, odd_b),
          plus(even_a * real_like(even_a, a * a), b * b, even_b),
          plus(plus(m[5], a * a * a, odd_a), b * b * b, odd_b)};
}

void transform_square(int side, const std::function<Val(int, int)>& element,
                      const std::function<std::vector<Val>(const std::vector<Val>&)>& transform,
                      const std::function<void(int, int, const Val&)>& result) {
  std::vector<std::vector<Val>> rows;
  for (int column = 0; column < side; ++column) {
    std::vector<Val> line(side);
    for (int row = 0; row < side; ++row) line[row] = element(row, column);
    line = transform(line);
    rows.resize(line.size());
    for (size_t row = 0; row < line.size(); ++row) rows[row].push_back(line[row]);
  }
  for (int row = 0; row < std::ssize(rows); ++row) {
    const std::vector<Val> line = transform(rows[row]);
    for (int column = 0; column < std::ssize(line); ++column) result(row, column, line[column]);
  }
}

}  // namespace gw::codegen
