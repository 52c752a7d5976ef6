// The cost model: bytes saved against work repeated. Costs are in simple operations on an element.
#pragma once

#include "fusion/formula.h"
#include "graph/graph.h"

namespace gw {

inline constexpr double load_cost = 1;
// Writing a value out and fetching it again, which passes through an outer cache.
inline constexpr double round_trip_cost = 8;
// About a microsecond.
inline constexpr double launch_cost = 30'000;
// Dividing an index in each lane, and loading the lanes one by one.
inline constexpr double irregular_cost = 40;

// A matmul packs a right operand that isn't constant once for this many rows.
inline constexpr int64_t rows_for_each_packing = 512;
// Repeated work on an element that goes unnoticed: beside the multiply-adds of that many rows, and
// beside the memory traffic of a loop that reads a broadcast.
inline constexpr double packing_slack = 0.02 * rows_for_each_packing;
inline constexpr double broadcast_slack = 2;
// A scalar costs as much as a vector of this many elements.
inline constexpr double typical_lanes = 8;

double cost_of(Fn fn);
// Of a node alone, apart from its operands.
double cost_of(Value value);
// Of evaluating some expressions once.
double cost_of(const Formula& formula, const std::vector<ExprId>& roots);

// A typical value of a size that may be symbolic.
double estimate(const Size& size);

// Whether to store a value of `count` elements, each of which costs `cost` to compute, when it
// would otherwise be computed for `evaluations` elements in all, by users with `slack` to spare.
bool pays_to_store(double count, double cost, double evaluations, double slack);
// Whether to store a value that would otherwise be read with a division in each lane.
bool pays_to_avoid_division(Value value);
// Whether a value is large enough to be transposed by a loop of its own.
bool pays_to_transpose(Value value);
// Whether a gather may read so little of its data that dividing costs less than storing them all.
bool picks_few(Value gather);

}  // namespace gw
