#include "fusion/constant_view.h"

#include <fmt/format.h>

#include <numeric>

namespace gw {
namespace {

// Runs of equal steps, which keeps the text short for any view.
std::string steps_of(const Dims& offsets) {
  std::string text;
  const auto step = [&](size_t i) {
    return static_cast<uint64_t>(offsets[i]) - (i > 0 ? offsets[i - 1] : 0);
  };
  for (size_t first = 0, end = 0; first < offsets.size(); first = end) {
    while (end < offsets.size() && step(end) == step(first)) ++end;
    text += fmt::format(" {}*{}", end - first, step(first));
  }
  return text;
}

// Takes from `offset` the terms that depend on one axis, and gives their sum at each position.
std::optional<Dims> take_axis(Size& offset, const Axis& axis) {
  if (!axis.extent.is_constant()) return std::nullopt;
  Size own;
  for (const Size::Term& term : offset.terms()) {
    const Size part = Size::from_terms({term});
    if (mentions(part, axis.index)) own += part;
  }
  Bindings position{{axis.index, 0}};
  if (!is_known(own, position)) return std::nullopt;
  offset -= own;
  Dims offsets;
  for (int64_t& i = position.begin()->second; i < axis.extent.constant(); ++i) {
    offsets.push_back(evaluate(own, position));
  }
  return offsets;
}

std::optional<Dims> take_coordinate(Size& offset, const Coordinate& axes) {
  Dims offsets{0};
  for (const Axis& axis : axes) {
    const std::optional<Dims> steps = take_axis(offset, axis);
    if (!steps) return std::nullopt;
    Dims finer;
    for (const int64_t outer : offsets) {
      for (const int64_t step : *steps) finer.push_back(outer + step);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

}  // namespace

std::string ConstantView::key() const {
  return fmt::format("{} by{} and{}", identity_of(tensor), steps_of(rows), steps_of(columns));
}

int64_t ConstantView::period() const {
  int64_t period = 0;
  for (int64_t row = 1; row < std::ssize(rows); ++row) {
    if (rows[row] != rows[row - 1]) period = std::gcd(period, row);
  }
  return period;
}

ConstantView ConstantView::first_of_each(int64_t period) const {
  ConstantView result{tensor, {}, columns};
  for (size_t row = 0; row < rows.size(); row += period) result.rows.push_back(rows[row]);
  return result;
}

ConstantView ConstantView::padded(int64_t segments, int64_t unit) const {
  ConstantView result{tensor, {}, columns};
  const int64_t length = std::ssize(rows) / segments;
  for (int64_t segment = 0; segment < segments; ++segment) {
    const auto first = rows.begin() + segment * length;
    result.rows.insert(result.rows.end(), first, first + length);
    result.rows.insert(result.rows.end(), (unit - length % unit) % unit, zero_row);
  }
  return result;
}

ExprId under_cast(const Formula& formula, ExprId id, DType to) {
  const auto* step = formula.exprs[id].as<Apply>();
  return step && step->fn == Fn::Cast && formula.exprs[id].dtype == to ? step->operands[0] : id;
}

std::optional<ConstantView> view_of(const Formula& matrix, ExprId id,
                                    std::span<const Storage> storages) {
  const auto* literal = matrix.exprs[id].as<Literal>();
  const auto* load = matrix.exprs[id].as<Load>();
  if (!literal && (!load || storages[load->storage].kind != Storage::Kind::Constant))
    return std::nullopt;
  Size offset = load ? load->offset : Size(0);
  std::optional<Dims> rows = take_coordinate(offset, matrix.coordinates[row_coordinate]);
  std::optional<Dims> columns = take_coordinate(offset, matrix.coordinates[column_coordinate]);
  if (!rows || !columns || !offset.is_constant()) return std::nullopt;
  for (int64_t& row : *rows) row += offset.constant();
  return ConstantView{load ? storages[load->storage].constant : literal->scalar, std::move(*rows),
                      std::move(*columns)};
}

}  // namespace gw
