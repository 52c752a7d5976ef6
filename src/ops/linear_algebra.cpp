#include "ops/linear_algebra.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <string>

#include "base/error.h"
#include "ops/control.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/statistics.h"

namespace gw::ops {
namespace {

// A letter for each axis. Those of an ellipsis count up to -1, so they sort first.
using Labels = std::vector<int>;

struct Labelled {
  Value value;
  Labels labels;
};

bool has(const Labels& labels, int label) { return std::ranges::count(labels, label) != 0; }

int axis_of(const Labels& labels, int label) {
  return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
}

Labels joined(std::initializer_list<Labels> parts) {
  Labels all;
  for (const Labels& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Labels parse_term(std::string_view term, int ellipsis_rank) {
  Labels labels;
  const size_t ellipsis = term.find("...");
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      for (int label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(term[i]))) {
      labels.push_back(term[i]);
    } else {
      fail("expected letters and at most one '...' in '{}'", term);
    }
  }
  return labels;
}

std::vector<Labelled> parse_operands(std::string_view text, const std::vector<Value>& operands) {
  if (const auto terms = std::ranges::count(text, ',') + 1; terms != std::ssize(operands)) {
    fail("the equation has {} terms, but there are {} operands", terms, operands.size());
  }
  std::vector<Labelled> result;
  for (const Value operand : operands) {
    const std::string_view term = text.substr(0, text.find(','));
    text.remove_prefix(std::min(term.size() + 1, text.size()));
    result.push_back(
        {operand, parse_term(term, operand.rank() + 3 - static_cast<int>(term.size()))});
    if (result.back().labels.size() != operand.rank()) {
      fail("the term '{}' doesn't suit {}", term, to_string(operand.type()));
    }
  }
  return result;
}

Labels parse_result(std::optional<std::string_view> term, const std::vector<Labelled>& operands) {
  std::map<int, int> counts;
  for (const Labelled& operand : operands) {
    for (const int label : operand.labels) ++counts[label];
  }
  Labels labels;
  for (const auto& [label, count] : counts) {
    if (label < 0 || (!term && count == 1)) labels.push_back(label);
  }
  if (!term) return labels;
  labels = parse_term(*term, static_cast<int>(labels.size()));
  for (const int label : labels) {
    if (!counts.contains(label) || std::ranges::count(labels, label) > 1) {
      fail("'{:c}' must be in an operand, and only once in the result", static_cast<char>(label));
    }
  }
  return labels;
}

Value arranged(const Labelled& x, const Labels& order) {
  Axes perm;
  for (const int label : order) perm.push_back(axis_of(x.labels, label));
  return transpose(x.value, perm);
}

// Takes the diagonal of repeated labels, and sums over those that aren't needed.
Labelled simplified(Labelled x, const Labels& needed) {
  for (int axis = x.value.rank() - 1; axis >= 0; --axis) {
    const int first = axis_of(x.labels, x.labels[axis]);
    if (first != axis) {
      Graph& graph = x.value.graph();
      graph.require({Requirement::Kind::Equal, x.value.size(first), x.value.size(axis)});
      const Value diagonal = graph.add(Iota{x.value.size(axis)});
      x.value = gather(move_axis(x.value, axis, first + 1), first, {diagonal, diagonal});
    } else if (!has(needed, x.labels[axis])) {
      x.value = squeeze(reduce(Reduction::Sum, x.value, {axis}), {axis});
    } else {
      continue;
    }
    x.labels.erase(x.labels.begin() + axis);
  }
  return x;
}

Labelled contract(Labelled lhs, Labelled rhs, const Labels& needed) {
  lhs = simplified(lhs, joined({needed, rhs.labels}));
  rhs = simplified(rhs, joined({needed, lhs.labels}));
  Labels batch;
  Labels rows;
  Labels inner;
  Labels columns;
  Shape left = lhs.value.shape();
  Shape right = rhs.value.shape();
  for (const int label : lhs.labels) {
    (!has(rhs.labels, label) ? rows : has(needed, label) ? batch : inner).push_back(label);
    if (!has(rhs.labels, label)) continue;
    Size& size = left[axis_of(lhs.labels, label)];
    Size& other = right[axis_of(rhs.labels, label)];
    other = size = broadcast_size(size, other);
  }
  std::ranges::copy_if(rhs.labels, std::back_inserter(columns),
                       [&](int label) { return !has(lhs.labels, label); });
  const int outer = static_cast<int>(batch.size());
  const auto matrices = [&](const Labelled& x, const Shape& shape, const Labels& first,
                            const Labels& second) {
    const Value all =
        arranged({broadcast_to(x.value, shape), x.labels}, joined({batch, first, second}));
    return merge_axes(merge_axes(all, outer, static_cast<int>(first.size())), outer + 1,
                      static_cast<int>(second.size()));
  };
  const Value a = matrices(lhs, left, rows, inner);
  const Value b = matrices(rhs, right, inner, columns);
  Shape shape;
  for (const int label : joined({batch, rows})) shape.push_back(left[axis_of(lhs.labels, label)]);
  for (const int label : columns) shape.push_back(right[axis_of(rhs.labels, label)]);
  return {reshape(inner.empty() ? a * b : matmul(a, b), shape), joined({batch, rows, columns})};
}

// As [matrices, rows, columns].
Value square_matrices(Value x) {
  if (x.rank() < 2) fail("expected square matrices, but got {}", to_string(x.type()));
  x.graph().require({Requirement::Kind::Equal, x.size(-1), x.size(-2)});
  const Value all = merge_axes(widened(x), 0, x.rank() - 2);
  return reshape(all, {all.size(0), x.size(-1), x.size(-1)});
}

struct Eliminated {
  Value matrices;
  Value determinants;
};

// Makes the square on the left of each matrix diagonal, by Gauss and Jordan with partial pivoting.
Eliminated eliminate(Value matrices, Symbols& symbols) {
  const Shape rows = {matrices.size(0), matrices.size(1)};
  const auto step = [&](Body& body, Value column, const std::vector<Value>& carried) {
    const Value which = positions(body.graph(), rows, 0);
    const Value row = positions(body.graph(), rows, 1);
    const Value sizes = abs(take(carried[0], 2, column));
    const Value best = position_of(
        Reduction::Max, select(less(row, column), scalar_like(sizes, -1), sizes), 1, false);
    const Value is_pivot = equal(row, column);
    const Value swapped = gather(
        carried[0], 0, {which, select(is_pivot, best, select(equal(row, best), column, row))});
    const Value pivot_row = gather(carried[0], 0, {which, best});
    const Value pivot = take(pivot_row, 2, column);
    const Value factors = select(either(is_pivot, equal(pivot, 0)), scalar_like(pivot, 0),
                                 take(swapped, 2, column) / pivot);
    return Trip{{swapped - unsqueeze(factors, {2}) * pivot_row,
                 carried[1] * select(equal(best, column), pivot, -pivot)}};
  };
  const Value ones = broadcast_to(scalar_like(matrices, 1), {rows[0], 1});
  const std::vector<Value> results =
      loop(counted(matrices.graph(), rows[1]), {matrices, ones}, step, symbols);
  return {results[0], results[1]};
}

}  // namespace

Value einsum(std::string_view equation, const std::vector<Value>& operands) {
  std::string compact(equation);
  std::erase(compact, ' ');
  const std::string_view text = compact;
  const size_t arrow = text.find("->");
  const std::vector<Labelled> terms = parse_operands(text.substr(0, arrow), operands);
  const Labels wanted = parse_result(
      arrow == std::string_view::npos ? std::nullopt : std::optional(text.substr(arrow + 2)),
      terms);
  Labelled result = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    Labels needed = wanted;
    for (size_t later = next + 1; later < terms.size(); ++later) {
      needed = joined({needed, terms[later].labels});
    }
    result = contract(result, terms[next], needed);
  }
  return arranged(simplified(result, wanted), wanted);
}

Value determinant(Value x, Symbols& symbols) {
  const Value products = eliminate(square_matrices(x), symbols).determinants;
  return cast(reshape(products, {x.shape().begin(), x.shape().end() - 2}), x.dtype());
}

Value inverted(Value x, Symbols& symbols) {
  const Value matrices = square_matrices(x);
  const Shape& shape = matrices.shape();
  const Value diagonal = equal(positions(x.graph(), shape, 1), positions(x.graph(), shape, 2));
  const Value beside = broadcast_to(cast(diagonal, matrices.dtype()), shape);
  const auto [reduced, determinants] = eliminate(concat({matrices, beside}, 2), symbols);
  const Value pivots =
      reduce(Reduction::Sum,
             select(diagonal, slice(reduced, 2, 0, shape[2]), scalar_like(reduced, 0)), {2});
  return cast(reshape(slice(reduced, 2, shape[2], shape[2]) / pivots, x.shape()), x.dtype());
}

}  // namespace gw::ops
