#include "ops/control.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "ops/elementary.h"

namespace gw::ops {
namespace {

// The value and all that it follows from, or nothing if that includes data.
std::set<Value> constant_ancestors(Value value) {
  std::set<Value> found;
  for (std::vector<Value> pending{value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (next.as<Input>() || next.as<ReadSize>() || next.as<Suppress>() || control_of(next.op()))
      return {};
    if (found.insert(next).second) {
      pending.insert(pending.end(), next.operands().begin(), next.operands().end());
    }
  }
  return found;
}

void expect_alike(const Type& first, const Type& second, std::string_view what) {
  if (first.dtype != second.dtype || first.shape.size() != second.shape.size()) {
    fail("{} must have one element type and rank, but they are {} and {}", what, to_string(first),
         to_string(second));
  }
}

Size define_size(Control& control, Value origin, Symbols& symbols) {
  return Size::symbol(control.defines.emplace_back(symbols.name_after(origin)));
}

std::vector<Value> parts_of(Value whole) {
  const std::vector<Type>& results = control_of(whole.op())->results;
  std::vector<Value> parts;
  for (int index = 0; index < std::ssize(results); ++index) {
    parts.push_back(whole.graph().add(Part{index, results[index]}, {whole}));
  }
  return parts;
}

// Gives a new symbol to each carried size that a trip changes. False if there is none.
bool loosen(std::vector<Type>& types, const std::vector<Value>& results,
            std::set<std::string>& varying, Value origin, Symbols& symbols) {
  if (results.size() < types.size()) {
    fail("expected {} carried values from the body, but got {}", types.size(), results.size());
  }
  bool changed = false;
  for (size_t i = 0; i < types.size(); ++i) {
    if (results[i].rank() != types[i].shape.size()) {
      throw RankChanges(fmt::format("each trip must keep a value's rank, but {} becomes {}",
                                    to_string(types[i]), to_string(results[i].type())));
    }
    expect_alike(types[i], results[i].type(), "the values that a trip takes and gives");
    for (int axis = 0; axis < results[i].rank(); ++axis) {
      Size& size = types[i].shape[axis];
      if (size == results[i].size(axis)) continue;
      if (size.as_symbol() && varying.contains(*size.as_symbol())) continue;
      size = Size::symbol(*varying.insert(symbols.name_after(origin)).first);
      changed = true;
    }
  }
  return changed;
}

// The type as it is known outside a body.
Type outside(Type type, const Body& body, Control& control, Value origin, Symbols& symbols) {
  for (Size& size : type.shape) {
    if (body.is_local(size)) size = define_size(control, origin, symbols);
  }
  return type;
}

}  // namespace

Body::Body(Value origin, std::map<std::string, Size> equal) : equal_(std::move(equal)) {
  graph_->set_sources(origin.sources());
}

bool Body::is_local(const Size& size) const {
  std::set<std::string> symbols;
  collect_symbols(size, symbols);
  const auto is_used = [&](const std::string& name) { return symbols.contains(name); };
  return !symbols.empty() && (std::ranges::any_of(varying_, is_used) ||
                              std::ranges::any_of(graph_->values(), [&](Value value) {
                                return std::ranges::any_of(symbols_defined_by(value.op()), is_used);
                              }));
}

Value Body::add_argument(Type type) {
  return graph_->add(Input{fmt::format("argument{}", graph_->inputs().size()), std::move(type)});
}

Value Body::capture(Value outer) {
  if (const auto found = inner_.find(outer); found != inner_.end()) return found->second;
  const std::set<Value> ancestors = constant_ancestors(outer);
  if (ancestors.empty()) {
    captured_.push_back(outer);
    Type type = outer.type();
    for (Size& size : type.shape) size = substitute(size, equal_);
    return inner_[outer] = add_argument(type);
  }
  for (const Value value : ancestors) {
    if (inner_.contains(value)) continue;
    std::vector<Value> operands = value.operands();
    for (Value& operand : operands) operand = inner_.at(operand);
    inner_[value] = graph_->add(value.op(), std::move(operands));
  }
  return inner_.at(outer);
}

std::shared_ptr<const Graph> Body::finish(const std::vector<Value>& results) {
  for (const Value result : results) {
    graph_->add_output(fmt::format("result{}", graph_->outputs().size()), result);
  }
  return graph_;
}

std::vector<Value> branch(Value condition, const Branch& if_true, const Branch& if_false,
                          Symbols& symbols) {
  Graph& graph = condition.graph();
  const Value origin = scalar(graph, DType::Bool, 1);
  const auto& [first, some] = if_true;
  const auto& [second, others] = if_false;
  ensure(first.captured() == second.captured(), "two branches capture different values");
  if (some.size() != others.size()) {
    fail("the branches give {} and {} results", some.size(), others.size());
  }
  If op;
  op.bodies = {first.finish(some), second.finish(others)};
  for (size_t i = 0; i < some.size(); ++i) {
    Type type = some[i].type();
    expect_alike(type, others[i].type(), "the results of the two branches");
    for (int axis = 0; axis < some[i].rank(); ++axis) {
      if (type.shape[axis] != others[i].size(axis)) {
        type.shape[axis] = define_size(op, origin, symbols);
      }
    }
    op.results.push_back(std::move(type));
  }
  std::vector<Value> operands = {condition};
  operands.insert(operands.end(), first.captured().begin(), first.captured().end());
  return parts_of(graph.add(std::move(op), std::move(operands)));
}

std::vector<Value> loop(const LoopBounds& bounds, const std::vector<Value>& carried,
                        const Step& step, Symbols& symbols) {
  Graph& graph = bounds.most_trips.graph();
  const Value always = scalar(graph, DType::Bool, 1);
  std::vector<Type> types;
  for (const Value value : carried) types.push_back(value.type());
  std::set<std::string> varying;
  Body body(always);
  Trip trip;
  do {
    body = Body(always);
    for (const std::string& symbol : varying) body.add_local(symbol);
    const Value number = body.add_argument({DType::I64, {}});
    std::vector<Value> arguments;
    for (const Type& type : types) arguments.push_back(body.add_argument(type));
    trip = step(body, number, arguments);
  } while (loosen(types, trip.results, varying, always, symbols));

  Loop op;
  op.carried = static_cast<int>(carried.size());
  op.joined = trip.joined;
  for (const Type& type : types) op.results.push_back(outside(type, body, op, always, symbols));
  std::optional<Size> trips = bounds.go_on || trip.go_on ? std::nullopt : bounds.count;
  for (size_t i = carried.size(); i < trip.results.size(); ++i) {
    const bool is_joined = i + trip.joined >= trip.results.size();
    Type row = trip.results[i].type();
    if (is_joined) row.shape.erase(row.shape.begin());
    if (!is_joined && !trips) trips = define_size(op, always, symbols);
    Type type = outside(row, body, op, always, symbols);
    type.shape.insert(type.shape.begin(),
                      is_joined ? define_size(op, always, symbols) : trips.value());
    op.results.push_back(std::move(type));
  }
  trip.results.insert(trip.results.begin(), trip.go_on ? trip.go_on : body.capture(always));
  op.bodies = {body.finish(trip.results)};
  std::vector<Value> operands = {bounds.most_trips, bounds.go_on ? bounds.go_on : always};
  operands.insert(operands.end(), carried.begin(), carried.end());
  operands.insert(operands.end(), body.captured().begin(), body.captured().end());
  return parts_of(graph.add(std::move(op), std::move(operands)));
}

LoopBounds counted(Graph& graph, const Size& trips) {
  return {size_value(graph, trips), {}, trips};
}

}  // namespace gw::ops
