// A graph has one rank for each value, but a model may leave a rank to its run. The importer then
// guesses, and guesses again until the value's users accept it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "import/common/inputs.h"

namespace gw {

// Something about the node that is being translated, which a run finds to be true or false.
struct Question {
  std::string topic;  // Tells the node's questions apart.
  Size truth;         // 0 or 1.
  bool is_likely;
  bool is_open = true;  // Otherwise only the likely answer is worth trying.
  bool changes_rank = true;
  // In words that can follow "it was assumed that".
  std::string if_true;
  std::string if_false;
};

class Guesses {
 public:
  Guesses(const std::vector<DeclaredPort>& ports, const ImportOptions& options);

  // Begins an import with the current guesses.
  void start();
  const OpenInputs& inputs() const { return inputs_; }
  // Call this when a node reads a tensor, which may be an input whose rank is a guess.
  void note_use(const std::string& tensor);

  // What the examples or an earlier run show, or else a guess. The graph gets it as a requirement.
  bool answer(Graph& graph, const Question& question);
  // For an assumption that only a run can check.
  void note_assumption(const std::string& words);
  const Assumptions& assumed() const { return assumed_; }

  size_t count() const { return made_.size(); }
  // Changes the latest guess that has an alternative left, and forgets those after it. It keeps the
  // first `kept`, and gives false when there is no other way or the search has gone on too long.
  bool try_others(size_t kept = 0);
  // Counts work against the search's budget.
  void spend(const Graph& graph);

 private:
  struct Guess {
    std::string key;
    int alternatives;
  };
  int guess(const std::string& key, int alternatives);

  const std::vector<DeclaredPort>& ports_;
  const ImportOptions& options_;
  OpenInputs inputs_;
  std::map<std::string, std::string> rank_keys_;  // By input.
  std::vector<Guess> made_;                       // In the order in which they came to matter.
  std::map<std::string, int> chosen_;
  Assumptions assumed_;
  int64_t spent_ = 0;
  int64_t longest_ = 0;
};

}  // namespace gw
