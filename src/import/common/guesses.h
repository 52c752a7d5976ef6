// A graph has one rank for each value, but a model may leave a rank to its run. The importer then
// guesses, and guesses again until the value's users accept it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "import/common/inputs.h"

namespace gw {

// A size that the node being translated needs as a constant. For a yes or no it is 1 or 0.
struct Question {
  std::string topic;  // Tells the node's questions apart.
  Size size;
  Dims candidates;  // What is worth trying, the likeliest first.
  // An answer, in words that can follow "it was assumed that".
  std::function<std::string(int64_t)> words;
  bool changes_rank = true;
};

// The words of a question whose answer is yes or no.
std::function<std::string(int64_t)> yes_or_no(std::string if_yes, std::string if_no);

class Guesses {
 public:
  Guesses(const std::vector<DeclaredPort>& ports, const ImportOptions& options);

  // Begins an import with the current guesses.
  void start();
  const OpenInputs& inputs() const { return inputs_; }
  // Call this when a node reads a tensor, which may be an input whose rank is a guess.
  void note_use(const std::string& tensor);
  // The guesses from now on are for the node of the model's own graph that makes this tensor.
  void enter(const std::string& tensor) { owner_ = tensor; }
  // The import has failed at a node that follows from these tensors.
  void suspect(const std::set<std::string>& tensors);

  // What the examples or an earlier run show, or else a guess. The graph gets it as a requirement.
  int64_t answer(Graph& graph, const Question& question);
  // For an assumption that only a run can check.
  void note_assumption(const std::string& words);
  const Assumptions& assumed() const { return assumed_; }

  size_t count() const { return made_.size(); }
  // The latest guess that may be to blame for a failure, in words.
  std::optional<std::string> prime_suspect() const;
  // Changes that guess, or an earlier one if it has no alternative left, and forgets those after
  // it. It keeps the first `kept`, and gives false when there is no other way or the search has
  // gone on too long.
  bool try_others(size_t kept = 0);
  // Counts work against the search's budget.
  void spend(const Graph& graph);

 private:
  struct Guess {
    std::string key;
    std::string owner;
    size_t alternatives;
    std::set<size_t> accomplices;  // Earlier guesses that had a part in this one's failures.
  };
  size_t guess(const std::string& key, const std::string& owner, size_t alternatives);

  const std::vector<DeclaredPort>& ports_;
  const ImportOptions& options_;
  OpenInputs inputs_;
  std::map<std::string, std::string> rank_keys_;  // By input.
  std::vector<Guess> made_;                       // In the order in which they came to matter.
  std::map<std::string, size_t> chosen_;
  std::map<std::string, std::string> words_;
  std::string owner_;
  std::set<size_t> suspects_;
  Assumptions assumed_;
  int64_t spent_ = 0;
  int64_t longest_ = 0;
};

}  // namespace gw
