#include "tests/random/edit.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/overloaded.h"

namespace gw::random {
namespace {

std::string unused_name(const Graph& graph) {
  std::set<std::string> taken;
  for (const Value input : graph.inputs()) taken.insert(input.as<Input>()->name);
  for (int number = 0;; ++number) {
    std::string name = fmt::format("x{}", number);
    if (!taken.contains(name)) return name;
  }
}

// The symbols that `ops` use before one of them defines them.
std::set<std::string> undefined_symbols(const std::map<Value, Op>& ops) {
  std::set<std::string> defined;
  std::set<std::string> undefined;
  for (const auto& [value, op] : ops) {
    for (const Size& size : sizes_in(op)) {
      if (std::holds_alternative<Input>(op) && size.as_symbol()) defined.insert(*size.as_symbol());
      for_each_atom(size, [&](const Size::Atom& atom) {
        if (!atom.name.empty() && !defined.contains(atom.name)) undefined.insert(atom.name);
      });
    }
    for (const std::string& symbol : symbols_defined_by(op)) defined.insert(symbol);
  }
  return undefined;
}

}  // namespace

Op with_sizes(Op op, const Bindings& sizes) {
  const std::map<std::string, Size> values(sizes.begin(), sizes.end());
  const auto fix = [&](auto&... shapes) {
    for (Shape* shape : {&shapes...}) {
      for (Size& size : *shape) size = substitute(size, values);
    }
  };
  std::visit(Overloaded{[&](Input& input) { fix(input.type.shape); },
                        [&](Iota& iota) { iota.length = substitute(iota.length, values); },
                        [&](SizeOf& size) { size.size = substitute(size.size, values); },
                        [&](Sort& sort) { sort.count = substitute(sort.count, values); },
                        [&](Reshape& reshape) { fix(reshape.shape); },
                        [&](Broadcast& broadcast) { fix(broadcast.shape); },
                        [&](Slice& slice) { fix(slice.starts, slice.shape); },
                        [&](Pad& pad) { fix(pad.before, pad.after); },
                        [&](Window& window) { fix(window.geometry.before, window.geometry.after); },
                        [&](Conv& conv) { fix(conv.geometry.before, conv.geometry.after); },
                        [&](Part& part) { fix(part.type.shape); }, [](auto& /*other*/) {}},
             op);
  if (Control* control = control_of(op)) {
    for (Type& result : control->results) fix(result.shape);
  }
  return op;
}

Graph edited(const Graph& graph, const Edit& edit) {
  const auto chosen = [&](Value value) {
    return value == edit.replaced && edit.stand_in ? edit.stand_in : value;
  };
  std::map<std::string, Value> definers;
  for (const Value value : graph.values()) {
    for (const std::string& symbol : symbols_defined_by(value.op())) definers[symbol] = value;
  }
  std::map<Value, Op> ops;
  for (std::vector<Value> pending = edit.outputs; !pending.empty();) {
    const Value value = chosen(pending.back());
    pending.pop_back();
    const Op op = value == edit.replaced ? Input{unused_name(graph), value.type()} : value.op();
    if (ops.emplace(value, with_sizes(op, edit.fixed)).second && value != edit.replaced) {
      pending.insert(pending.end(), value.operands().begin(), value.operands().end());
      for (const auto& [symbol, definer] : definers) {
        const auto needs_it = [&](const Size& size) { return mentions(size, symbol); };
        if (std::ranges::any_of(sizes_in(op), needs_it)) pending.push_back(definer);
      }
    }
  }

  Graph result;
  for (const std::string& symbol : undefined_symbols(ops)) {
    result.add(Input{"has_" + symbol, {DType::Bool, {Size::symbol(symbol)}}});
  }
  std::map<Value, Value> copies;
  for (const auto& [value, op] : ops) {
    std::vector<Value> operands;
    if (value != edit.replaced) {
      for (const Value operand : value.operands()) operands.push_back(copies.at(chosen(operand)));
    }
    copies[value] = result.add(op, std::move(operands));
  }
  for (const Value output : edit.outputs) {
    result.add_output(fmt::format("y{}", result.outputs().size()), copies.at(chosen(output)));
  }
  return result;
}

std::vector<Value> outputs_of(const Graph& graph) {
  std::vector<Value> values;
  for (const Output& output : graph.outputs()) values.push_back(output.value);
  return values;
}

}  // namespace gw::random
