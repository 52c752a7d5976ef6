// Loop and Scan. What is decided when importing is translated in place.
#include "ops/control.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::onnx {
namespace {

// For a loop that could also run, unrolling further costs more than it saves.
constexpr int64_t most_folded_trips = 64;
// Unrolling keeps a sequence a list, whose elements need no gathering.
constexpr int64_t most_unrolled_trips = 1024;

std::optional<int64_t> known_number(OnnxNode& node, Value value) {
  const std::optional<Tensor> tensor = node.known().tensor(value);
  return tensor && tensor->count() == 1 ? std::optional(tensor->integer_at(0)) : std::nullopt;
}

// The body's results, of which the first says whether to go on.
Data trip_results(OnnxNode& node, Value trip, Data carried, ops::Body* body) {
  const size_t count = carried.size();
  carried.insert(carried.begin(), {trip, scalar(trip.graph(), DType::Bool, 1)});
  Data results = node.subgraph("body", carried, body, trip);
  if (results.size() <= count) {
    fail("expected at least {} results from the body, but got {}", count + 1, results.size());
  }
  // With a count and no first condition, it is a plain counted loop.
  const bool is_counted = node.optional_input(0) && !node.optional_input(1);
  results[0] = is_counted ? carried[1].tensor : reshape(tensor_of(results[0], "the condition"), {});
  return results;
}

// Nothing unless it is known at each trip whether the loop goes on.
std::optional<Data> unrolled(OnnxNode& node, Data carried, int64_t most_allowed) {
  const Value count = node.optional_scalar(0);
  const auto trips = count ? known_number(node, count) : std::numeric_limits<int64_t>::max();
  const Value first = node.optional_scalar(1);
  std::optional<int64_t> go_on = first ? known_number(node, first) : 1;
  std::vector<std::vector<Value>> stacks;
  for (int64_t trip = 0; trips && go_on && trip < *trips && *go_on != 0; ++trip) {
    if (trip == most_allowed) return std::nullopt;
    const Data results = trip_results(node, ops::size_value(node.graph(), trip), carried, nullptr);
    go_on = known_number(node, results[0].tensor);
    std::copy_n(results.begin() + 1, carried.size(), carried.begin());
    stacks.resize(results.size() - 1 - carried.size());
    for (size_t i = 0; i < stacks.size(); ++i) {
      stacks[i].push_back(tensor_of(results[1 + carried.size() + i], "a scan output"));
    }
  }
  if (!trips || !go_on || carried.size() + stacks.size() < node.output_count()) return std::nullopt;
  for (const std::vector<Value>& values : stacks) carried.emplace_back(ops::stack(values, 0));
  node.ignore("body");
  return carried;
}

ops::LoopBounds loop_bounds(OnnxNode& node) {
  ops::LoopBounds bounds{node.optional_scalar(0), node.optional_scalar(1)};
  if (bounds.go_on && known_number(node, bounds.go_on) == 1) bounds.go_on = {};
  if (!bounds.most_trips) {
    bounds.most_trips = ops::size_value(node.graph(), std::numeric_limits<int64_t>::max());
  } else if (const auto count = node.known().sizes(bounds.most_trips)) {
    bounds.count = max(count->front(), 0);
  }
  return bounds;
}

// `bounds` are for the trips from number `first` on.
Data trips_from(OnnxNode& node, int first, const ops::LoopBounds& bounds, const Data& carried) {
  const auto step = [&](ops::Body& body, Value trip, const Data& values) {
    const Data results = trip_results(node, first == 0 ? trip : trip + first, values, &body);
    const Value go_on = results[0].tensor;
    const std::optional<Tensor> fixed = splat_of(go_on);
    return DataTrip{{results.begin() + 1, results.end()},
                    fixed && fixed->integer_at(0) != 0 ? Value() : go_on};
  };
  return loop_over_data(bounds, carried, step, node.symbols());
}

// For such as a total that starts as a scalar and takes the rank of its terms in the first trip.
Data with_first_trip_apart(OnnxNode& node, ops::LoopBounds bounds, const Data& carried) {
  const Question starts{
      "first trip",
      node.symbols().read(ops::both_if_any(ops::less(0, bounds.most_trips), bounds.go_on)),
      {1},
      yes_or_no("the loop makes a trip, which changes a rank", "the loop makes no trip")};
  if (node.guesses().answer(node.graph(), starts) == 0) return carried;

  const Data first = trip_results(node, ops::size_value(node.graph(), 0), carried, nullptr);
  const auto rows = first.begin() + 1 + std::ssize(carried);
  bounds.most_trips = bounds.most_trips - 1;
  bounds.go_on = known_number(node, first[0].tensor) == 1 ? Value() : first[0].tensor;
  if (bounds.count) bounds.count = max(*bounds.count - 1, 0);
  Data results = trips_from(node, 1, bounds, {first.begin() + 1, rows});
  for (size_t i = carried.size(); i < results.size(); ++i) {
    const Value row = ops::unsqueeze(tensor_of(first[i + 1], "a scan output"), {0});
    Shape later = row.shape();
    later[0] = results[i].tensor.size(0);
    results[i] = concat({row, reshape(results[i].tensor, later)}, 0);
  }
  return results;
}

Results loop(OnnxNode& node) {
  const Data carried = node.data_from(2);
  const bool has_only_tensors =
      std::ranges::all_of(carried, [](const Datum& datum) { return bool{datum.tensor}; });
  if (!has_only_tensors || node.has_only_constants()) {
    const int64_t most_trips = has_only_tensors ? most_folded_trips : most_unrolled_trips;
    if (auto results = unrolled(node, carried, most_trips)) return *results;
  }
  const ops::LoopBounds bounds = loop_bounds(node);
  try {
    return trips_from(node, 0, bounds, carried);
  } catch (const ops::RankChanges&) {
    if (auto results = unrolled(node, carried, most_folded_trips)) return *results;
    return with_first_trip_apart(node, bounds, carried);
  }
}

// Runs `step` on the state and on each row of the last `scanned` values.
using ScanStep =
    std::function<std::vector<Value>(ops::Body&, Value trip, const std::vector<Value>&)>;
std::vector<Value> scan_rows(OnnxNode& node, std::vector<Value> state, size_t scanned,
                             const ScanStep& step) {
  const std::vector<Value> inputs(state.end() - static_cast<ptrdiff_t>(scanned), state.end());
  state.resize(state.size() - scanned);
  Graph& graph = inputs[0].graph();
  for (const Value input : inputs) {
    expect_rank_at_least(input, 1);
    graph.require({Requirement::Kind::Equal, input.size(0), inputs[0].size(0)});
  }
  const auto trip = [&](ops::Body& body, Value number, std::vector<Value> arguments) {
    for (const Value input : inputs) arguments.push_back(ops::take(body.capture(input), 0, number));
    return ops::Trip{step(body, number, arguments)};
  };
  return ops::loop(ops::counted(graph, inputs[0].size(0)), state, trip, node.symbols());
}

// Calls `change` on the last `count` values, each with its entry in an attribute.
void adjust(OnnxNode& node, std::vector<Value>& values, size_t count, std::string_view attribute,
            const std::function<Value(Value, int64_t)>& change) {
  const Dims entries = node.integers(attribute, Dims(count, 0));
  if (entries.size() != count) {
    fail("expected {} entries in '{}', but got {}", count, attribute, entries.size());
  }
  for (size_t i = 0; i < count; ++i) {
    Value& value = values[values.size() - count + i];
    if (entries[i] != 0) value = change(value, entries[i]);
  }
}

// Opset 8 has a batch axis in front. The loop over it is unrolled, so its size must be fixed.
std::vector<Value> scan_batch(OnnxNode& node, std::vector<Value> values, size_t scanned,
                              const ScanStep& step) {
  for (const Value value : values) expect_rank_at_least(value, 1);
  const Size batch = values[0].size(0);
  if (!batch.is_constant() || batch == 0)
    fail_unsupported("before opset 9, the batch size must be fixed");
  adjust(node, values, scanned, "directions",
         [](Value x, int64_t /*backwards*/) { return ops::reverse(x, to_axis(1, x.rank())); });
  std::vector<std::vector<Value>> stacks;
  for (int64_t item = 0; item < batch.constant(); ++item) {
    std::vector<Value> single;
    for (const Value value : values) single.push_back(ops::pick(value, 0, item));
    const auto item_step = [&](ops::Body& body, Value trip, const std::vector<Value>& arguments) {
      return step(body, trip * static_cast<double>(batch.constant()) + static_cast<double>(item),
                  arguments);
    };
    const std::vector<Value> results = scan_rows(node, single, scanned, item_step);
    stacks.resize(results.size());
    for (size_t i = 0; i < results.size(); ++i) stacks[i].push_back(results[i]);
  }
  std::vector<Value> results;
  for (const std::vector<Value>& items : stacks) results.push_back(ops::stack(items, 0));
  return results;
}

std::vector<Value> scan(OnnxNode& node) {
  std::vector<Value> values = tensors_of(node.data_from(node.opset() < 9 ? 1 : 0), "an input");
  const int64_t scanned = node.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(values)) {
    fail("num_scan_inputs is {}, but there are {} inputs", scanned, values.size());
  }
  const auto step = [&](ops::Body& body, Value trip, const std::vector<Value>& arguments) {
    return tensors_of(node.subgraph("body", Data(arguments.begin(), arguments.end()), &body, trip),
                      "the result of a scan");
  };
  if (node.opset() < 9) return scan_batch(node, values, scanned, step);
  const auto reversed = [](Value x, int64_t /*backwards*/) {
    return ops::reverse(x, to_axis(0, x.rank()));
  };
  adjust(node, values, scanned, "scan_input_axes",
         [](Value x, int64_t axis) { return ops::move_axis(x, to_axis(axis, x.rank()), 0); });
  adjust(node, values, scanned, "scan_input_directions", reversed);
  std::vector<Value> results = scan_rows(node, values, scanned, step);
  const size_t stacked = results.size() - (values.size() - scanned);
  adjust(node, results, stacked, "scan_output_directions", reversed);
  adjust(node, results, stacked, "scan_output_axes",
         [](Value x, int64_t axis) { return ops::move_axis(x, 0, to_axis(axis, x.rank())); });
  return results;
}

}  // namespace

Operators control_operators() { return {{"Loop", loop}, {"Scan", scan}}; }

}  // namespace gw::onnx
