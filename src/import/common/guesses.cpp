#include "import/common/guesses.h"

#include <algorithm>
#include <array>
#include <utility>

namespace gw {
namespace {

constexpr std::array usual_ranks{2, 4, 3, 1, 5, 0, 6, 7, 8};

// A search may translate this many values, and the longest graph that it has made this many times.
constexpr int64_t free_values = 400'000;
constexpr int64_t free_graphs = 32;

void add_once(std::vector<std::string>& list, const std::string& words) {
  if (std::ranges::count(list, words) == 0) list.push_back(words);
}

}  // namespace

std::function<std::string(int64_t)> yes_or_no(std::string if_yes, std::string if_no) {
  return [yes = std::move(if_yes), no = std::move(if_no)](int64_t answer) {
    return answer != 0 ? yes : no;
  };
}

Guesses::Guesses(const std::vector<DeclaredPort>& ports, const ImportOptions& options)
    : ports_(ports), options_(options) {}

void Guesses::start() {
  assumed_ = {};
  suspects_.clear();
  std::vector<DeclaredPort> ports = ports_;
  const std::vector<std::string> names = size_names(ports);
  std::set<std::string> taken(names.begin(), names.end());
  for (DeclaredPort& input : ports) {
    if (input.shape || options_.shapes.contains(input.name) || options_.values.contains(input.name))
      continue;
    const std::string key = "rank of " + input.name;
    size_t rank = 0;
    if (const auto example = options_.examples.find(input.name);
        example != options_.examples.end()) {
      rank = example->second.size();
    } else {
      rank_keys_[input.name] = key;
      rank = usual_ranks[chosen_.contains(key) ? chosen_.at(key) : 0];
    }
    Shape& shape = input.shape.emplace();
    while (shape.size() < rank)
      shape.push_back(Size::symbol(name_for_axis(input.name, shape.size(), taken)));
    note_assumption(words_[key] =
                        fmt::format("input '{}', whose rank the model doesn't state, has rank {}",
                                    input.name, rank));
  }
  inputs_ = open_inputs(ports, options_);
}

void Guesses::note_use(const std::string& tensor) {
  if (const auto key = rank_keys_.find(tensor); key != rank_keys_.end())
    guess(key->second, tensor, usual_ranks.size());
}

size_t Guesses::guess(const std::string& key, const std::string& owner, size_t alternatives) {
  const auto [entry, is_new] = chosen_.try_emplace(key, 0);
  if (is_new) made_.push_back({key, owner, alternatives});
  return entry->second;
}

int64_t Guesses::answer(Graph& graph, const Question& question) {
  if (question.size.is_constant()) return question.size.constant();
  const std::string node = graph.describe_source();
  const std::string key = node + " " + question.topic;
  const Dims& candidates = question.candidates;
  int64_t value = candidates.front();
  if (is_known(question.size, inputs_.examples)) {
    value = evaluate(question.size, inputs_.examples);
  } else if (const auto found = options_.findings.find(key); found != options_.findings.end()) {
    value = found->second;
  } else if (candidates.size() > 1) {
    value = candidates[guess(key, owner_, candidates.size()) % candidates.size()];
  }
  const std::string words = question.words(value);
  graph.require({Requirement::Kind::Equal, question.size, value,
                 fmt::format("{}: when compiling, it was assumed that {}", node, words), key});
  std::set<std::string> symbols;
  collect_symbols(question.size, symbols);
  const auto is_of_input = [&](const std::string& symbol) {
    return std::ranges::count(inputs_.symbols, symbol) > 0;
  };
  const bool is_plain = !question.changes_rank && std::ranges::all_of(symbols, is_of_input);
  add_once(is_plain ? assumed_.of_names : assumed_.of_ranks,
           words_[key] = fmt::format("in {}, {}", node, words));
  return value;
}

void Guesses::note_assumption(const std::string& words) { add_once(assumed_.of_ranks, words); }

void Guesses::suspect(const std::set<std::string>& tensors) {
  suspects_.clear();
  for (size_t i = 0; i < made_.size(); ++i) {
    if (tensors.contains(made_[i].owner)) suspects_.insert(i);
  }
}

std::optional<std::string> Guesses::prime_suspect() const {
  if (suspects_.empty()) return std::nullopt;
  return words_.at(made_[*suspects_.rbegin()].key);
}

// With no suspect, the latest guess is one: what was learnt under it may have reached any node.
bool Guesses::try_others(size_t kept) {
  std::set<size_t> suspects = std::exchange(suspects_, {});
  if (spent_ > free_values + free_graphs * longest_) return false;
  while (made_.size() > kept) {
    suspects.erase(suspects.lower_bound(made_.size()), suspects.end());
    const size_t culprit = suspects.empty() ? made_.size() - 1 : std::max(*suspects.rbegin(), kept);
    for (; made_.size() > culprit + 1; made_.pop_back()) chosen_.erase(made_.back().key);
    Guess& last = made_.back();
    last.accomplices.insert(suspects.begin(), suspects.lower_bound(culprit));
    if (++chosen_.at(last.key) < last.alternatives) return true;
    suspects = std::move(last.accomplices);
    chosen_.erase(last.key);
    made_.pop_back();
  }
  return false;
}

void Guesses::spend(const Graph& graph) {
  spent_ += 1 + std::ssize(graph.values());
  longest_ = std::max(longest_, std::ssize(graph.values()));
}

}  // namespace gw
