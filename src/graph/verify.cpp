#include "graph/verify.h"

#include <set>

#include "base/error.h"
#include "graph/infer.h"

namespace gw {
namespace {

using Symbols = std::set<std::string>;

bool belongs(Value value, const Graph& graph) {
  return value && &value.graph() == &graph && value.id() < graph.values().size() &&
         graph.values()[value.id()] == value;
}

void verify_symbols(const Shape& sizes, const Symbols& known, std::string_view place) {
  Symbols used;
  for (const Size& size : sizes) collect_symbols(size, used);
  for (const std::string& symbol : used) {
    if (!known.contains(symbol)) fail_internally("{}: no input has the size '{}'", place, symbol);
  }
}

// Adds the symbols that the inputs bind. A body's other sizes may use the symbols around it.
void verify_inputs(const Graph& graph, bool is_body, Symbols& symbols) {
  std::set<std::string> names;
  for (const Value input : graph.inputs()) {
    const std::string& name = input.as<Input>()->name;
    if (!names.insert(name).second) fail_internally("two inputs are named '{}'", name);
    for (const Size& size : input.shape()) {
      if (size.as_symbol()) symbols.insert(*size.as_symbol());
      if (!size.is_constant() && !size.as_symbol() && !is_body) {
        fail_internally("input '{}': the size {} is neither a constant nor a symbol", name,
                        to_string(size));
      }
    }
  }
}

void verify_node(Value value, const Graph& graph, const Symbols& symbols) {
  const std::string place = fmt::format("value {} ({})", value.id(), op_name(value.op()));
  if (!belongs(value, graph)) fail_internally("{}: it is out of place", place);
  std::vector<Type> types;
  for (const Value operand : value.operands()) {
    if (!belongs(operand, graph) || !(operand < value)) {
      fail_internally("{}: an operand is not an earlier value of this graph", place);
    }
    types.push_back(operand.type());
  }
  try {
    const Type inferred = infer(value.op(), types).type;
    if (inferred != value.type()) {
      fail("its type is {}, but its op gives {}", to_string(value.type()), to_string(inferred));
    }
  } catch (const Error& error) {
    fail_internally("{}: {}", place, error.what());
  }
  verify_symbols(sizes_in(value.op()), symbols, place);
}

void verify_scope(const Graph& graph, bool is_body, Symbols symbols) {
  verify_inputs(graph, is_body, symbols);
  for (const Value value : graph.values()) {
    verify_node(value, graph, symbols);
    if (const Control* control = control_of(value.op())) {
      for (const auto& body : control->bodies) verify_scope(*body, true, symbols);
    }
    for (const std::string& symbol : symbols_defined_by(value.op())) {
      if (!symbols.insert(symbol).second) fail_internally("the size '{}' is defined twice", symbol);
    }
  }
  for (const Requirement& requirement : graph.requirements()) {
    verify_symbols({requirement.lhs, requirement.rhs}, symbols, "a requirement");
  }
  for (const Output& output : graph.outputs()) {
    if (!belongs(output.value, graph)) {
      fail_internally("output '{}' is not a value of this graph", output.name);
    }
  }
}

}  // namespace

void verify_graph(const Graph& graph) { verify_scope(graph, false, {}); }

void check_requirements(const Graph& graph, Bindings sizes) {
  for (const Requirement& requirement : graph.requirements()) {
    if (!is_known(requirement.lhs, sizes) || !is_known(requirement.rhs, sizes)) continue;
    bind_derived(Shape{requirement.lhs, requirement.rhs}, sizes);
    check(requirement, sizes);
  }
}

}  // namespace gw
