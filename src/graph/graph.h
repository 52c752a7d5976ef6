// The IR: SSA values with an element type and symbolic sizes, in topological order.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/assumptions.h"
#include "graph/op.h"

namespace gw {

class Graph;
struct Node;

// The names of the source nodes that a node came from.
using Sources = std::vector<std::string>;

// A handle to a node's result. It is valid as long as its graph, also after the graph is moved.
class Value {
 public:
  Value() = default;
  explicit Value(const Node* node) : node_(node) {}
  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Value&) const = default;
  // The order in the graph.
  bool operator<(const Value& other) const { return id() < other.id(); }

  Graph& graph() const;
  int id() const;
  const Op& op() const;
  // The op if it is of this kind, or null.
  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&op());
  }
  bool is(Fn fn) const;
  const std::vector<Value>& operands() const;
  Value operand(size_t position) const { return operands()[position]; }
  const Sources& sources() const;

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  // A negative axis counts from the end.
  const Size& size(int axis) const { return shape()[axis < 0 ? axis + rank() : axis]; }
  Size count() const { return product(shape()); }

 private:
  const Node* node_ = nullptr;
};

struct Node {
  Graph* graph;
  int id;
  Op op;
  std::vector<Value> operands;
  Type type;
  std::shared_ptr<const Sources> sources;
};

struct Output {
  std::string name;
  Value value;
};

class Graph {
 public:
  Graph() = default;
  Graph(Graph&& other) noexcept;
  Graph& operator=(Graph&& other) noexcept;

  // Appends a node. Throws Error if the operands don't suit the op, or past a limit. What can't be
  // decided until run time becomes a requirement.
  Value add(Op op, std::vector<Value> operands = {});
  void add_output(std::string name, Value value);
  void clear_outputs() { outputs_.clear(); }
  // Drops a requirement that provably holds, and throws Error for one that fails on constants.
  // An empty context is filled from the current sources.
  void require(Requirement requirement);
  // Nodes added from now on come from these source nodes.
  void set_sources(Sources sources);
  // Such as "node 'conv1'", for the first of them, or empty.
  std::string describe_source() const;

  // Every value, operands before users. values()[i].id() == i.
  const std::vector<Value>& values() const { return values_; }
  const std::vector<Value>& inputs() const { return inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }
  const std::vector<Requirement>& requirements() const { return requirements_; }

  // The model's own key-value pairs.
  std::map<std::string, std::string> metadata;
  // These two are the importer's, for the plan. Passes don't keep them.
  AxisNames axis_names;
  Assumptions assumptions;

 private:
  std::deque<Node> nodes_;
  std::vector<Value> values_;
  std::vector<Value> inputs_;
  std::vector<Output> outputs_;
  std::vector<Requirement> requirements_;
  std::unordered_multimap<size_t, size_t> requirements_by_hash_;
  std::shared_ptr<const Sources> sources_;
};

// A Reshape, Transpose, Broadcast or Slice.
bool is_view(Value value);

// For each value by id, the nodes that use it, once for each operand position.
// Graph outputs aren't listed.
std::vector<std::vector<Value>> users_of(const Graph& graph);

inline Graph& Value::graph() const { return *node_->graph; }
inline int Value::id() const { return node_->id; }
inline const Op& Value::op() const { return node_->op; }
inline const std::vector<Value>& Value::operands() const { return node_->operands; }
inline const Sources& Value::sources() const { return *node_->sources; }
inline const Type& Value::type() const { return node_->type; }
inline bool Value::is(Fn fn) const {
  const auto* pointwise = as<Pointwise>();
  return pointwise && pointwise->fn == fn;
}

}  // namespace gw
