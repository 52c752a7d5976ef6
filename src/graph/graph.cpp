#include "graph/graph.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "graph/infer.h"

namespace gw {
namespace {

void check_limits(const Shape& shape) {
  if (shape.size() > limits::rank)
    fail("expected at most {} axes in a tensor, but found {}", limits::rank, shape.size());
  int64_t room = limits::elements;
  for (const Size& size : shape) {
    if (size.is_constant() && size.offset() > 0) room /= size.offset();
  }
  if (room == 0) fail("expected at most 2^48 elements, but found the shape {}", to_string(shape));
}

}  // namespace

Graph::Graph(Graph&& other) noexcept { *this = std::move(other); }

Graph& Graph::operator=(Graph&& other) noexcept {
  metadata = std::move(other.metadata);
  axis_names = std::move(other.axis_names);
  assumptions = std::move(other.assumptions);
  nodes_ = std::move(other.nodes_);
  values_ = std::move(other.values_);
  inputs_ = std::move(other.inputs_);
  outputs_ = std::move(other.outputs_);
  requirements_ = std::move(other.requirements_);
  requirements_by_hash_ = std::move(other.requirements_by_hash_);
  sources_ = std::move(other.sources_);
  for (Node& node : nodes_) node.graph = this;
  return *this;
}

Value Graph::add(Op op, std::vector<Value> operands) {
  std::vector<Type> types;
  types.reserve(operands.size());
  for (const Value operand : operands) {
    ensure(operand && &operand.graph() == this, "an operand belongs to another graph");
    types.push_back(operand.type());
  }
  if (std::ssize(nodes_) == limits::values)
    fail_unsupported("the model expands to over {} primitive operations", limits::values);
  Inferred inferred = infer(op, types);
  check_limits(inferred.type.shape);
  for (Requirement& requirement : inferred.requirements) require(std::move(requirement));

  if (!sources_) set_sources({});
  nodes_.push_back({this, static_cast<int>(nodes_.size()), std::move(op), std::move(operands),
                    std::move(inferred.type), sources_});
  const Value value(&nodes_.back());
  values_.push_back(value);
  if (value.as<Input>()) inputs_.push_back(value);
  return value;
}

void Graph::add_output(std::string name, Value value) {
  ensure(value && &value.graph() == this, "an output belongs to another graph");
  outputs_.push_back({std::move(name), value});
}

void Graph::require(Requirement requirement) {
  const auto& [kind, lhs, rhs, context, assumption] = requirement;
  if (lhs == rhs) return;
  if (kind == Requirement::Kind::BroadcastsTo && lhs == 1) return;
  if (kind == Requirement::Kind::AtMost && provably_at_most(lhs, rhs)) return;
  if (lhs.is_constant() && rhs.is_constant()) check(requirement, {});

  const size_t hash = hash_of(lhs) * 31 + hash_of(rhs);
  for (auto [entry, end] = requirements_by_hash_.equal_range(hash); entry != end; ++entry) {
    const Requirement& known = requirements_[entry->second];
    if (known.kind == kind && known.lhs == lhs && known.rhs == rhs) return;
  }
  requirements_by_hash_.emplace(hash, requirements_.size());
  if (context.empty()) requirement.context = describe_source();
  requirements_.push_back(std::move(requirement));
}

void Graph::set_sources(Sources sources) {
  sources_ = std::make_shared<const Sources>(std::move(sources));
}

std::string Graph::describe_source() const {
  return sources_ && !sources_->empty() ? fmt::format("node '{}'", sources_->front()) : "";
}

bool is_view(Value value) {
  return value.as<Reshape>() || value.as<Transpose>() || value.as<Broadcast>() || value.as<Slice>();
}

std::vector<std::vector<Value>> users_of(const Graph& graph) {
  std::vector<std::vector<Value>> users(graph.values().size());
  for (const Value value : graph.values()) {
    for (const Value operand : value.operands()) users[operand.id()].push_back(value);
  }
  return users;
}

}  // namespace gw
