// Finds out from a graph's requirements which of the inputs' sizes are constants or one another.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "import/common/inputs.h"

namespace gw {

// A symbol is replaced where an operator needs it to equal another or a constant. Two are also
// made one where they meet under one name. That is an assumption, as one of them may yet be 1.
class EqualSizes {
 public:
  explicit EqualSizes(const OpenInputs& inputs);

  // True if there is news, so that the graph is worth building again.
  bool learn(const Graph& graph);

  const std::map<std::string, Size>& replacements() const { return replacements_; }
  // The same as requirements, each with its reason.
  const std::vector<Requirement>& facts() const { return facts_; }
  const std::vector<std::string>& assumed() const { return assumed_; }

 private:
  void learn_need(const Size& difference, const std::string& context);
  void learn_names(const Size& lhs, const Size& rhs, const std::string& context);
  void replace(const std::string& symbol, const Size& size, Requirement reason);
  const std::string* input_symbol(const Size::Term& term) const;

  const OpenInputs& inputs_;
  std::map<std::string, size_t> order_;
  std::map<std::string, Size> replacements_;
  std::vector<Requirement> facts_;
  std::vector<std::string> assumed_;
};

}  // namespace gw
