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
    if (next.as<Input>() || next.as<ReadSize>() || control_of(next.op())) return {};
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

// The type as it is known outside a body that has the symbols `local`.
Type outside(Type type, const std::set<std::string>& local, Control& control, Value origin,
             Symbols& symbols) {
  for (Size& size : type.shape) {
    if (std::ranges::any_of(local, [&](const std::string& name) { return mentions(size, name); })) {
      size = define_size(control, origin, symbols);
    }
  }
  return type;
}

}  // namespace

Body::Body(Value origin) { graph_->set_sources(origin.sources()); }

Value Body::add_argument(Type type) {
  return graph_->add(Input{fmt::format("argument{}", graph_->inputs().size()), std::move(type)});
}

Value Body::capture(Value outer) {
  if (const auto found = inner_.find(outer); found != inner_.end()) return found->second;
  const std::set<Value> ancestors = constant_ancestors(outer);
  if (ancestors.empty()) {
    captured_.push_back(outer);
    return inner_[outer] = add_argument(outer.type());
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
  Body first(origin);
  Body second(origin);
  const std::vector<Value> some = if_true(first);
  const std::vector<Value> others = if_false(second);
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
  std::set<std::string> local;
  Body body(always);
  Trip trip;
  do {
    body = Body(always);
    const Value number = body.add_argument({DType::I64, {}});
    std::vector<Value> arguments;
    for (const Type& type : types) arguments.push_back(body.add_argument(type));
    trip = step(body, number, arguments);
  } while (loosen(types, trip.results, local, always, symbols));
  for (const Value value : body.graph().values()) {
    for (const std::string& name : symbols_defined_by(value.op())) local.insert(name);
  }

  Loop op;
  op.carried = static_cast<int>(carried.size());
  for (const Type& type : types) op.results.push_back(outside(type, local, op, always, symbols));
  std::optional<Size> trips = bounds.go_on || trip.go_on ? std::nullopt : bounds.count;
  for (size_t i = carried.size(); i < trip.results.size(); ++i) {
    if (!trips) trips = define_size(op, always, symbols);
    Type type = outside(trip.results[i].type(), local, op, always, symbols);
    type.shape.insert(type.shape.begin(), *trips);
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
