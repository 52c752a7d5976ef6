#include "tools/tune/search.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "tools/tune/paired.h"

namespace gw {
namespace {

constexpr double no_deadline = std::numeric_limits<double>::infinity();

// How many pairs of runs a comparison gets.
struct Effort {
  double seconds;
  int least_pairs;
  int most_pairs;
};
constexpr Effort screening{0.2, 3, 30};
constexpr Effort confirming{0.5, 9, 100};

// A candidate must save 2%. As hundreds are tried, each may win by chance only once in a hundred,
// where the one comparison of whole runs may do so once in twenty.
constexpr double winning_ratio = 0.98;
constexpr double deviations_for_a_kernel = 2.3;
constexpr double deviations_for_the_model = 1.64;

// Rounds start small, so that a short search finishes some.
constexpr size_t first_round_kernels = 4;
constexpr size_t most_round_kernels = 16;
// A kernel sits a round out if another is this many times as urgent.
constexpr double widest_urgency = 8;
// A candidate may need its own copy of the weights.
constexpr int64_t most_round_weight_bytes = int64_t{1} << 30;
// After the last round's timing: to adopt its winners, to drop stale ones, and for the result.
constexpr double closing_builds = 3;

using Picks = std::map<size_t, size_t>;  // Candidates, by kernel.

class Search {
 public:
  Search(std::vector<TunedKernel>& kernels, Testbed& testbed, double seconds)
      : kernels_(kernels),
        testbed_(testbed),
        seconds_(seconds),
        concluding_{std::clamp(seconds / 20, 0.5, 3.0), 9, 400} {}

  SearchResult run() {
    const Picks remembered = take_winners();
    if (remembered.empty() && testbed_.now() >= seconds_) return {Choice(kernels_.size())};
    double start = testbed_.now();
    best_ = untuned_ = testbed_.build(choice_with({}), no_deadline);
    build_time_ = testbed_.now() - start;
    start = testbed_.now();
    times_ = untuned_->time_kernels();
    pair_time_ = 2 * (testbed_.now() - start);
    adopt(remembered);
    for (const auto& [kernel, candidate] : remembered) {
      if (kernels_[kernel].best != candidate) testbed_.remember(kernel);
    }

    size_t most = first_round_kernels;
    while (play_round(most)) most = std::min(2 * most, most_round_kernels);

    result_.is_tuned = conclude();
    result_.choice = result_.is_tuned ? choice_with({}) : Choice(kernels_.size());
    return std::move(result_);
  }

 private:
  Choice choice_with(const Picks& picks) const {
    Choice choice;
    for (const TunedKernel& kernel : kernels_) choice.push_back(kernel.best);
    for (const auto& [kernel, candidate] : picks) choice[kernel] = candidate;
    return choice;
  }

  // Leaves every kernel untuned.
  Picks take_winners() {
    Picks winners;
    for (size_t kernel = 0; kernel < kernels_.size(); ++kernel) {
      if (kernels_[kernel].best != 0) winners[kernel] = std::exchange(kernels_[kernel].best, 0);
    }
    best_ = untuned_;
    return winners;
  }

  double time_for(const Effort& effort) const {
    return std::clamp(effort.seconds + pair_time_, effort.least_pairs * pair_time_,
                      effort.most_pairs * pair_time_);
  }

  // What `time` gives for each program, pair by pair. Nothing if the deadline passes first.
  template <typename Time>
  std::optional<std::vector<PairedTimes>> compare(Trial& before, Trial& after, const Effort& effort,
                                                  double deadline, const Time& time) {
    std::vector<PairedTimes> paired;
    const double enough = testbed_.now() + effort.seconds;
    for (int pair = 0; pair < effort.most_pairs; ++pair) {
      if (pair >= effort.least_pairs && testbed_.now() >= enough) break;
      if (testbed_.now() + pair_time_ > deadline) return std::nullopt;
      const bool is_swapped = pair % 2 == 1;  // Going first may help or harm.
      std::vector<double> first = time(is_swapped ? after : before);
      std::vector<double> second = time(is_swapped ? before : after);
      if (is_swapped) first.swap(second);
      paired.resize(first.size());
      for (size_t i = 0; i < paired.size(); ++i) paired[i].add(first[i], second[i]);
    }
    return paired;
  }

  static std::vector<double> each_kernel(Trial& trial) { return trial.time_kernels(); }
  static std::vector<double> whole_model(Trial& trial) { return {trial.time_model()}; }

  // Over many rounds, each kernel gets tries in proportion to its time.
  Picks next_picks(size_t most) const {
    std::multimap<double, size_t, std::greater<>> by_urgency;
    for (size_t index = 0; index < kernels_.size(); ++index) {
      const TunedKernel& kernel = kernels_[index];
      if (kernel.tried.size() < kernel.candidates.size())
        by_urgency.emplace(times_[index] / static_cast<double>(kernel.tried.size() + 1), index);
    }
    Picks picks;
    int64_t weight_bytes = 0;
    for (const auto& [urgency, index] : by_urgency) {
      if (picks.size() == most || urgency * widest_urgency < by_urgency.begin()->first) break;
      const TunedKernel& kernel = kernels_[index];
      if (!picks.empty() && weight_bytes + kernel.weight_bytes > most_round_weight_bytes) continue;
      weight_bytes += kernel.weight_bytes;
      picks[index] = next_candidate(kernel.candidates, kernel.best, kernel.tried).value();
    }
    return picks;
  }

  // False once the time or the candidates have run out.
  bool play_round(size_t most) {
    const double deadline = seconds_ - 2 * time_for(concluding_) - closing_builds * build_time_;
    if (testbed_.now() >= deadline) return false;
    const Picks picks = next_picks(most);
    if (picks.empty()) return false;
    std::unique_ptr<Trial> trial;
    try {
      trial = testbed_.build(choice_with(picks), deadline);
    } catch (const BuildFailed&) {
      return drop_failing(picks, deadline);
    }
    if (!trial) return false;

    const auto screened = compare(*best_, *trial, screening, deadline, each_kernel);
    if (!screened) return false;
    std::ranges::transform(*screened, times_.begin(), &PairedTimes::before);
    Picks winners = picks;
    std::erase_if(winners,
                  [&](auto pick) { return (*screened)[pick.first].ratio() > winning_ratio; });
    if (!winners.empty()) {
      // The runs that singled a candidate out flatter it, so it must win new ones.
      const auto confirmed = compare(*best_, *trial, confirming, deadline, each_kernel);
      if (!confirmed) return false;
      std::erase_if(winners, [&](auto pick) {
        const PairedTimes& times = (*confirmed)[pick.first];
        return times.ratio() > winning_ratio || !times.wins_by(deviations_for_a_kernel);
      });
      adopt(winners);
    }
    for (const auto& [kernel, candidate] : picks) {
      kernels_[kernel].tried.insert(candidate);
      testbed_.remember(kernel);
    }
    result_.timed += std::ssize(picks);
    return true;
  }

  // False if none fails alone.
  bool drop_failing(const Picks& picks, double deadline) {
    const size_t known = result_.dropped.size();
    for (const auto& [kernel, candidate] : picks) {
      try {
        if (!testbed_.build(choice_with({{kernel, candidate}}), deadline)) break;
      } catch (const BuildFailed& failure) {
        result_.dropped.push_back({kernel, candidate, failure.what()});
        kernels_[kernel].tried.insert(candidate);
        testbed_.remember(kernel);
      }
    }
    return result_.dropped.size() > known;
  }

  // Makes those of the winners that give the right values part of the best program.
  void adopt(Picks winners) {
    while (!winners.empty()) {
      const double start = testbed_.now();
      std::unique_ptr<Trial> trial = testbed_.build(choice_with(winners), no_deadline);
      const std::optional<Disagreement> wrong = trial->check_values();
      build_time_ = testbed_.now() - start;
      if (!wrong) {
        for (const auto& [kernel, candidate] : winners) kernels_[kernel].best = candidate;
        best_ = std::move(trial);
        return;
      }
      const bool has_culprit = wrong->kernel && winners.contains(*wrong->kernel);
      std::erase_if(winners, [&](auto pick) {
        if (has_culprit && pick.first != wrong->kernel) return false;
        result_.dropped.push_back({pick.first, pick.second, wrong->detail});
        return true;
      });
    }
  }

  // Each winner beat the one before it, perhaps in another model. Now it meets the untuned kernel.
  void drop_stale_winners() {
    const auto paired = compare(*untuned_, *best_, concluding_, no_deadline, each_kernel).value();
    const auto is_stale = [&](auto pick) { return paired[pick.first].ratio() >= 1; };
    const std::shared_ptr<Trial> keeps_its_weights = best_;
    const Picks winners = take_winners();
    Picks kept = winners;
    std::erase_if(kept, is_stale);
    adopt(kept);
    for (const auto& [kernel, candidate] : winners) {
      kernels_[kernel].untuned_time = paired[kernel].before();
      kernels_[kernel].best_time = paired[kernel].before() * paired[kernel].ratio();
      testbed_.remember(kernel);
    }
  }

  // Whether the best program is faster than the untuned one.
  bool conclude() {
    if (best_ == untuned_) return false;
    if (testbed_.is_known_as_faster(choice_with({}))) return true;
    drop_stale_winners();
    if (best_ == untuned_) return false;
    const PairedTimes whole =
        compare(*untuned_, *best_, concluding_, no_deadline, whole_model).value().front();
    result_.comparison = {whole.before(), whole.after(), whole.ratio()};
    if (!whole.wins_by(deviations_for_the_model)) return false;
    testbed_.remember_as_faster(choice_with({}));
    return true;
  }

  std::vector<TunedKernel>& kernels_;
  Testbed& testbed_;
  double seconds_;
  Effort concluding_;
  std::shared_ptr<Trial> untuned_;
  std::shared_ptr<Trial> best_;
  std::vector<double> times_;  // Of each kernel in the best program.
  double pair_time_ = 0;
  double build_time_ = 0;  // With no new kernel to compile.
  SearchResult result_;
};

}  // namespace

SearchResult search(std::vector<TunedKernel>& kernels, Testbed& testbed, double seconds) {
  return Search(kernels, testbed, seconds).run();
}

}  // namespace gw
