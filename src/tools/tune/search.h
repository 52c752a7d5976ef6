// The search for faster schedules. In each round several kernels take their next candidate at once,
// and the whole model runs by turns with the best program so far, so that each kernel meets the
// caches as it will in use. The clock and the compiler are behind Testbed, which tests fake.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "tools/tune/order.h"

namespace gw {

// It stands for all of a model's launches that have the same code and sizes.
struct TunedKernel {
  std::vector<DescribedCandidate> candidates;  // The first is the untuned schedule.
  int64_t weight_bytes = 0;
  size_t best = 0;
  std::set<size_t> tried{0};
  // In seconds, for all of its launches, where `best` isn't the first.
  double untuned_time = 0;
  double best_time = 0;
};

using Choice = std::vector<size_t>;  // A candidate for each kernel.

struct Disagreement {
  std::optional<size_t> kernel;  // Nothing if it showed in a launch that isn't being tuned.
  std::string detail;
};

// The model, compiled with one choice. Times are in seconds, and of one run.
class Trial {
 public:
  virtual ~Trial() = default;
  virtual std::vector<double> time_kernels() = 0;
  virtual double time_model() = 0;
  // The first place where its values differ from those of the untuned program.
  virtual std::optional<Disagreement> check_values() = 0;
};

// A program that can't be compiled, loaded or run, as when a driver refuses one of its kernels.
class BuildFailed : public Error {
 public:
  using Error::Error;
};

class Testbed {
 public:
  virtual ~Testbed() = default;
  // Seconds since tuning began.
  virtual double now() = 0;
  // Null if the deadline passes first. It may throw BuildFailed.
  virtual std::unique_ptr<Trial> build(const Choice& choice, double deadline) = 0;

  // These three carry what was learnt to later searches.
  virtual void remember(size_t kernel) = 0;
  virtual void remember_as_faster(const Choice& choice) = 0;
  virtual bool is_known_as_faster(const Choice& choice) = 0;
};

struct SearchResult {
  struct Dropped {
    size_t kernel;
    size_t candidate;
    std::string detail;
  };
  struct Comparison {
    double untuned_time;
    double tuned_time;
    double ratio;
  };

  Choice choice;  // Each kernel's best if the model is faster for them, and otherwise all 0.
  bool is_tuned = false;
  int64_t timed = 0;                     // Candidates.
  std::vector<Dropped> dropped;          // For their values, or as they failed.
  std::optional<Comparison> comparison;  // Of whole runs, unless there was no need for one.
};

// Goes on from what `kernels` say was tried, and updates them. It ends within `seconds`, unless
// those are too few to check the winners that it starts with.
SearchResult search(std::vector<TunedKernel>& kernels, Testbed& testbed, double seconds);

}  // namespace gw
