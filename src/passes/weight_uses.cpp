#include "passes/weight_uses.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <set>

#include "passes/constants.h"

namespace gw::passes {
namespace {

// The weights under an operand's views and casts, or null.
Value note_weight(Value operand, WeightUse use, Weights& weights) {
  for (; is_view(operand) || operand.is(Fn::Cast); operand = operand.operand(0)) {
    if (operand.as<Reshape>()) use.axis.reset();
    if (use.axis && operand.as<Transpose>()) use.axis = operand.as<Transpose>()->perm[*use.axis];
    if (!operand.as<Transpose>() && !operand.is(Fn::Cast)) use.input = {};
  }
  if (!operand.as<Constant>() || !is_float(operand.dtype()) || operand.dtype() == DType::F64 ||
      operand.count().constant() <= small_constant) {
    return {};
  }
  weights.try_emplace(operand, use);
  return operand;
}

template <typename Bits>
bool holds_transposed(const Tensor& left, const Tensor& right) {
  constexpr int64_t band =
      16;  // So many rows at a time use all of each of the other's cache lines.
  const int64_t rows = left.dims()[0];
  const int64_t columns = left.dims()[1];
  for (int64_t first = 0; first < rows; first += band) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = first; row < std::min(first + band, rows); ++row) {
        if (std::memcmp(left.data() + (row * columns + column) * sizeof(Bits),
                        right.data() + (column * rows + row) * sizeof(Bits), sizeof(Bits)) != 0) {
          return false;
        }
      }
    }
  }
  return true;
}

bool is_transpose_of(Value matrix, Value table) {
  if (table.rank() != 2 || matrix.dtype() != table.dtype() ||
      matrix.shape() != Shape{table.size(1), table.size(0)}) {
    return false;
  }
  const auto compare = bit_width(table.dtype()) == 32   ? holds_transposed<uint32_t>
                       : bit_width(table.dtype()) == 16 ? holds_transposed<uint16_t>
                                                        : holds_transposed<uint8_t>;
  return compare(table.as<Constant>()->tensor, matrix.as<Constant>()->tensor);
}

// For each value by id, the weights that it multiplies by, or null.
using Multipliers = std::vector<Value>;

// Those after which no other weights come, so that nothing averages their errors out.
std::set<Value> output_layers(const Graph& graph, const Multipliers& used) {
  std::set<Value> found;
  std::vector<bool> reaches_weights(used.size());
  for (const Value value : graph.values() | std::views::reverse) {
    const Value own = used[value.id()];
    if (own && !reaches_weights[value.id()]) found.insert(own);
    if (!own && !reaches_weights[value.id()] && !control_of(value.op())) continue;
    for (const Value operand : value.operands()) reaches_weights[operand.id()] = true;
  }
  return found;
}

// Those that make what a softmax then mixes. An error in the values of a position that all the
// others attend to reaches every one of them.
std::set<Value> value_projections(const Graph& graph, const Multipliers& used) {
  std::vector<bool> follows_exp(used.size());
  for (const Value value : graph.values()) {
    const auto follows = [&](Value operand) -> bool { return follows_exp[operand.id()]; };
    follows_exp[value.id()] = value.is(Fn::Exp) || (!is_product(value.op()) &&
                                                    std::ranges::any_of(value.operands(), follows));
  }
  std::set<Value> found;
  std::vector<bool> is_mixed(used.size());
  for (const Value value : graph.values() | std::views::reverse) {
    if (const Value own = used[value.id()]) {
      if (is_mixed[value.id()]) found.insert(own);
    } else if (value.as<MatMul>()) {
      if (follows_exp[value.operand(0).id()]) is_mixed[value.operand(1).id()] = true;
    } else if (is_mixed[value.id()]) {
      for (const Value operand : value.operands()) is_mixed[operand.id()] = true;
    }
  }
  return found;
}

// Equally wide matmuls of one input share their tiles, which are slow unless they have one type.
void add_siblings(const Graph& graph, const Multipliers& used, std::set<Value>& chosen) {
  const std::vector<std::vector<Value>> users = users_of(graph);
  for (const Value value : graph.values()) {
    if (!value.as<MatMul>() || !used[value.id()] || !chosen.contains(used[value.id()])) continue;
    for (const Value other : users[value.operand(0).id()]) {
      if (used[other.id()] && other.shape() == value.shape()) chosen.insert(used[other.id()]);
    }
  }
}

// Marks all of them or none, by whether they are within a share of the graph's weights.
void mark_sensitive(const std::set<Value>& chosen, double largest_share, Weights& weights) {
  double room = 0;
  for (const auto& [stored, use] : weights) {
    const auto count = static_cast<double>(stored.as<Constant>()->tensor.count());
    if (!use.transposed_twin) room += count * largest_share;
    if (chosen.contains(stored)) room -= count;
  }
  if (room < 0) return;
  for (const Value stored : chosen) weights.at(stored).is_sensitive = true;
}

}  // namespace

Weights find_weights(const Graph& graph) {
  Weights weights;
  Multipliers used(graph.values().size());
  for (const Value value : graph.values()) {
    if (!is_product(value.op())) continue;
    const WeightUse use{.axis = value.operand(1).rank() - 2,
                        .input = value.as<MatMul>() ? value.operand(0) : Value()};
    used[value.id()] = note_weight(value.operand(1), use, weights);
  }

  const Weights multiplied = weights;
  for (const Value value : graph.values()) {
    if (!value.as<Gather>() || value.operand(0).rank() != 2 || value.as<Gather>()->axis != 0) {
      continue;
    }
    const Value table = note_weight(value.operand(0), {.axis = 1}, weights);
    if (!table || multiplied.contains(table) || weights.at(table).transposed_twin) continue;
    const auto twin = std::ranges::find_if(
        multiplied, [&](const auto& each) { return is_transpose_of(each.first, table); });
    if (twin != multiplied.end()) weights.at(table).transposed_twin = twin->first;
  }

  for (auto [chosen, largest_share] : {std::pair(output_layers(graph, used), 1.0 / 2),
                                       std::pair(value_projections(graph, used), 1.0 / 16)}) {
    add_siblings(graph, used, chosen);
    mark_sensitive(chosen, largest_share, weights);
  }
  return weights;
}

}  // namespace gw::passes
