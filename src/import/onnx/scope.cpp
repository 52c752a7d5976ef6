#include "import/onnx/scope.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "import/common/context.h"
#include "import/common/order.h"
#include "import/onnx/operators.h"
#include "import/onnx/random_nodes.h"
#include "import/onnx/schedule.h"
#include "ops/random.h"

namespace gw::onnx {
namespace {

ops::Symbols symbols_for(Translation& translation, KnownValues& known) {
  return ops::Symbols(translation.size_names, [&known](Value value) {
    const std::optional<Shape> sizes = known.sizes(value);
    return sizes ? std::optional(sizes->front()) : std::nullopt;
  });
}

// In a function, an attribute can stand for one of the call's, and is absent if that is.
SourceNode resolved(SourceNode node, const Attributes& arguments) {
  for (auto entry = node.attributes.begin(); entry != node.attributes.end();) {
    const auto* reference = std::get_if<AttributeReference>(&entry->second);
    if (reference && !arguments.contains(reference->name)) {
      entry = node.attributes.erase(entry);
      continue;
    }
    if (reference) entry->second = arguments.at(reference->name);
    ++entry;
  }
  return node;
}

// A node that is needed has one.
const std::string& first_output(const SourceNode& node) {
  return *std::ranges::find(node.outputs, false, &std::string::empty);
}

// Those that the last of the nodes follows from, with all the outputs of their makers and its own.
std::set<std::string> tensors_behind(std::span<const SourceNode* const> nodes) {
  std::set<std::string> tensors{first_output(*nodes.back())};
  const auto is_behind = [&](const std::string& name) { return tensors.contains(name); };
  for (size_t i = nodes.size(); i-- > 0;) {
    const SourceNode& node = *nodes[i];
    if (std::ranges::none_of(node.outputs, is_behind)) continue;
    tensors.insert(node.outputs.begin(), node.outputs.end());
    tensors.insert(node.inputs.begin(), node.inputs.end());
    tensors.insert(node.captures.begin(), node.captures.end());
    tensors.erase("");
  }
  return tensors;
}

}  // namespace

Scope::Scope(Translation& translation, Graph& graph, KnownValues& known)
    : translation_(translation),
      graph_(graph),
      known_(known),
      symbols_(symbols_for(translation, known)),
      opset_(translation.model.opset) {}

Scope::Scope(const Scope& outer, Graph& graph, KnownValues& known)
    : translation_(outer.translation_),
      graph_(graph),
      known_(known),
      symbols_(symbols_for(translation_, known)),
      opset_(outer.opset_),
      is_outermost_(outer.is_outermost_ && &graph == &outer.graph_),
      depth_(outer.depth_ + 1),
      prefix_(outer.prefix_),
      calls_(outer.calls_),
      arguments_(outer.arguments_),
      random_source_(outer.random_source_),
      outer_place_(outer.place_) {
  if (depth_ > limits::nesting)
    fail_unsupported("subgraphs and function calls nest more than {} deep", limits::nesting);
}

Data Scope::translate(const SourceGraph& source, const std::vector<std::string>& outputs) {
  source_ = &source;
  const std::vector<const SourceNode*> nodes = schedule(source, outputs);
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (depth_ == 0) guesses().enter(first_output(*nodes[i]));
    try {
      add_node(*nodes[i]);
    } catch (const Error&) {
      if (depth_ == 0) guesses().suspect(tensors_behind(std::span(nodes).first(i + 1)));
      throw;
    }
  }
  Data results;
  for (const std::string& name : outputs) results.push_back(lookup(name));
  return results;
}

Data Scope::translate_inner(const SourceNode& node, const SourceGraph& inner, const Data& arguments,
                            ops::Body* body, Value trip) {
  if (arguments.size() != inner.inputs.size()) {
    fail("expected a subgraph with {} inputs, but it has {}", arguments.size(),
         inner.inputs.size());
  }
  KnownValues known;
  Scope scope(*this, body ? body->graph() : graph_, body ? known : known_);
  // All of the node's, so that two branches capture alike.
  for (const std::string& name : node.captures) {
    const Datum datum = body ? captured(lookup(name), *body) : lookup(name);
    if (inner.captures.contains(name)) scope.define(name, datum);
  }
  if (may_draw_random(translation_.model, node)) {
    const Value source = body ? body->capture(random_source()) : random_source();
    scope.random_source_ = trip ? ops::source_in_trip(source, trip) : source;
  }
  for (size_t i = 0; i < arguments.size(); ++i) scope.define(inner.inputs[i].name, arguments[i]);
  graph_.set_sources({prefix_ + node.name});
  const Data results = scope.translate(inner, output_names(inner));
  graph_.set_sources({prefix_ + node.name});
  scope.graph_.set_sources({prefix_ + node.name});
  return results;
}

Value Scope::random_source() {
  if (!random_source_) random_source_ = ops::random_source(graph_);
  return random_source_;
}

Value Scope::random_stream(std::optional<uint64_t> seed) {
  return ops::random_stream(random_source(), place_, seed);
}

Datum Scope::lookup(const std::string& name) {
  if (name.empty()) return {};
  guesses().note_use(name);
  if (const auto found = data_.find(name); found != data_.end()) return found->second;
  if (const auto found = left_off_.find(name); found != left_off_.end()) {
    fail_unsupported("{}: its optional output '{}' isn't supported", describe(*found->second),
                     name);
  }
  const auto stored = source_->initialisers.find(name);
  if (stored == source_->initialisers.end()) fail("nothing defines the tensor '{}'", name);
  graph_.set_sources({});
  return data_[name] = constant(graph_, stored->second.load());
}

void Scope::add_node(const SourceNode& stated) {
  // A node in a function keeps the names of the calls that lead to it, so long ones count too.
  translation_.nodes += 1 + static_cast<int64_t>((prefix_.size() + stated.name.size()) / 1024);
  check_node_count(translation_.nodes);
  translation_.progress("importing", 0, 0);
  place_ = ops::place_within(outer_place_, &stated - source_->nodes.data());
  const SourceNode source = resolved(stated, arguments_);
  Data inputs;
  for (const std::string& name : source.inputs) inputs.push_back(lookup(name));
  for (const std::string& name : source.captures) lookup(name);
  graph_.set_sources({prefix_ + source.name});
  within(describe(source), [&] {
    Data results;
    if (const Function* function = find_function(translation_.model, source)) {
      results = call(*function, source, inputs);
    } else {
      const Operator* translate = find_operator(source.type);
      if (!translate) fail_unsupported("the operator isn't supported");
      OnnxNode node(source, std::move(inputs), *this);
      results = (*translate)(node).data;
      node.refuse_unread();
    }
    for (size_t position = 0; position < source.outputs.size(); ++position) {
      if (position >= results.size()) {
        left_off_[source.outputs[position]] = &stated;
        continue;
      }
      Datum& result = results[position];
      if (result.tensor) result.tensor = known_.folded(result.tensor);
      define(source.outputs[position], std::move(result));
    }
  });
}

Data Scope::call(const Function& function, const SourceNode& node, const Data& arguments) {
  if (std::ranges::count(calls_, &function) != 0) fail("a function can't call itself");
  if (arguments.size() > function.inputs.size()) {
    fail("expected at most {} inputs, but got {}", function.inputs.size(), arguments.size());
  }
  Scope scope(*this, graph_, known_);
  if (function.opset != 0) scope.opset_ = function.opset;
  scope.prefix_ += node.name + "/";
  scope.calls_.push_back(&function);
  scope.arguments_ = node.attributes;
  scope.arguments_.insert(function.defaults.begin(), function.defaults.end());
  for (size_t i = 0; i < function.inputs.size(); ++i) {
    scope.define(function.inputs[i].name, i < arguments.size() ? arguments[i] : Datum());
  }
  std::vector<std::string> outputs = output_names(function);
  outputs.resize(std::min(outputs.size(), node.outputs.size()));
  return scope.translate(function, outputs);
}

}  // namespace gw::onnx
