// Translates the nodes of one source graph: the model's own, a subgraph or a function.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/progress.h"
#include "import/common/guesses.h"
#include "import/common/known_values.h"
#include "import/onnx/datum.h"
#include "import/onnx/model.h"
#include "ops/control.h"

namespace gw::onnx {

// What all scopes of a model share.
struct Translation {
  const Model& model;
  std::set<std::string> size_names;
  const Progress& progress;
  Guesses& guesses;
  bool keeps_caches = false;
  int64_t nodes = 0;
};

class Scope {
 public:
  // For the model's own graph.
  Scope(Translation& translation, Graph& graph, KnownValues& known);

  int64_t opset() const { return opset_; }
  Graph& graph() const { return graph_; }
  KnownValues& known() const { return known_; }
  ops::Symbols& symbols() { return symbols_; }
  Guesses& guesses() const { return translation_.guesses; }
  bool keeps_caches() const { return translation_.keeps_caches; }
  // Whether the graph's inputs are the model's.
  bool is_outermost() const { return is_outermost_; }

  void define(const std::string& name, Datum datum) { data_[name] = std::move(datum); }
  Datum lookup(const std::string& name);
  Data translate(const SourceGraph& source, const std::vector<std::string>& outputs);
  // Translates a subgraph of `node`, into `body` or else in place. Where the node runs it more
  // than once, `trip` tells the times apart, so that each draws other random numbers.
  Data translate_inner(const SourceNode& node, const SourceGraph& inner, const Data& arguments,
                       ops::Body* body, Value trip);
  // What the node that is being translated draws from.
  Value random_stream(std::optional<uint64_t> seed);

 private:
  Scope(const Scope& outer, Graph& graph, KnownValues& known);
  void add_node(const SourceNode& stated);
  Data call(const Function& function, const SourceNode& node, const Data& arguments);
  Value random_source();

  Translation& translation_;
  Graph& graph_;
  KnownValues& known_;
  ops::Symbols symbols_;
  int64_t opset_;
  bool is_outermost_ = true;
  int depth_ = 0;
  // Of the function calls that lead here: their names, the functions, and the last's attributes.
  std::string prefix_;
  std::vector<const Function*> calls_;
  Attributes arguments_;
  Value random_source_;  // Null until it is needed.
  // They number the node that leads here and the current one, whatever is folded or left out.
  uint64_t outer_place_ = 0;
  uint64_t place_ = 0;

  const SourceGraph* source_ = nullptr;
  std::unordered_map<std::string, Datum> data_;
  // Outputs that their operators don't give, which matters only if they are used.
  std::unordered_map<std::string, const SourceNode*> left_off_;
};

}  // namespace gw::onnx
