#include "import/common/guesses.h"

#include <algorithm>
#include <array>

namespace gw {
namespace {

constexpr std::array usual_ranks{2, 4, 3, 1, 5, 0, 6};

// A search may translate this many values, and the longest graph that it has made this many times.
constexpr int64_t free_values = 400'000;
constexpr int64_t free_graphs = 32;

void add_once(std::vector<std::string>& list, const std::string& words) {
  if (std::ranges::count(list, words) == 0) list.push_back(words);
}

}  // namespace

Guesses::Guesses(const std::vector<DeclaredPort>& ports, const ImportOptions& options)
    : ports_(ports), options_(options) {}

void Guesses::start() {
  assumed_ = {};
  std::vector<DeclaredPort> ports = ports_;
  const std::vector<std::string> names = size_names(ports);
  std::set<std::string> taken(names.begin(), names.end());
  for (DeclaredPort& input : ports) {
    if (input.shape || options_.shapes.contains(input.name) || options_.values.contains(input.name))
      continue;
    size_t rank = 0;
    if (const auto example = options_.examples.find(input.name);
        example != options_.examples.end()) {
      rank = example->second.size();
    } else {
      const std::string& key = rank_keys_[input.name] = "rank of " + input.name;
      rank = usual_ranks[chosen_.contains(key) ? chosen_.at(key) : 0];
    }
    Shape& shape = input.shape.emplace();
    while (shape.size() < rank)
      shape.push_back(Size::symbol(name_for_axis(input.name, shape.size(), taken)));
    note_assumption(
        fmt::format("input '{}', whose rank the model doesn't state, has rank {}", input.name, rank));
  }
  inputs_ = open_inputs(ports, options_);
}

void Guesses::note_use(const std::string& tensor) {
  if (const auto key = rank_keys_.find(tensor); key != rank_keys_.end())
    guess(key->second, usual_ranks.size());
}

int Guesses::guess(const std::string& key, int alternatives) {
  const auto [entry, is_new] = chosen_.try_emplace(key, 0);
  if (is_new) made_.push_back({key, alternatives});
  return entry->second;
}

bool Guesses::answer(Graph& graph, const Question& question) {
  if (question.truth.is_constant()) return question.truth != 0;
  const std::string node = graph.describe_source();
  const std::string key = node + " " + question.topic;
  bool is_true = question.is_likely;
  if (is_known(question.truth, inputs_.examples)) {
    is_true = evaluate(question.truth, inputs_.examples) != 0;
  } else if (const auto found = options_.findings.find(key); found != options_.findings.end()) {
    is_true = found->second != 0;
  } else if (question.is_open && guess(key, 2) == 1) {
    is_true = !is_true;
  }
  const std::string& words = is_true ? question.if_true : question.if_false;
  graph.require({Requirement::Kind::Equal, question.truth, is_true ? 1 : 0,
                 fmt::format("{}: when compiling, it was assumed that {}", node, words), key});
  std::set<std::string> symbols;
  collect_symbols(question.truth, symbols);
  const auto is_of_input = [&](const std::string& symbol) {
    return std::ranges::count(inputs_.symbols, symbol) > 0;
  };
  const bool is_plain = !question.changes_rank && std::ranges::all_of(symbols, is_of_input);
  add_once(is_plain ? assumed_.of_names : assumed_.of_ranks, fmt::format("in {}, {}", node, words));
  return is_true;
}

void Guesses::note_assumption(const std::string& words) {
  add_once(assumed_.of_ranks, words);
}

bool Guesses::try_others(size_t kept) {
  if (spent_ > free_values + free_graphs * longest_) return false;
  for (; made_.size() > kept; made_.pop_back()) {
    if (++chosen_.at(made_.back().key) < made_.back().alternatives) return true;
    chosen_.erase(made_.back().key);
  }
  return false;
}

void Guesses::spend(const Graph& graph) {
  spent_ += 1 + std::ssize(graph.values());
  longest_ = std::max(longest_, std::ssize(graph.values()));
}

}  // namespace gw
