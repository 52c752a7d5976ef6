// The search's testbed for a real model, on this machine and by its clock.
#pragma once

#include <chrono>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tools/model/model.h"
#include "tools/tune/agreement.h"
#include "tools/tune/recompiler.h"
#include "tools/tune/records.h"
#include "tools/tune/search.h"

namespace gw {

class ModelTestbed : public Testbed {
 public:
  // Compiles the model untuned, and recalls what was tried for its kernels. Both arguments must
  // outlive this.
  ModelTestbed(const Graph& graph, const ModelOptions& options);

  // Those that have more than one candidate.
  std::vector<TunedKernel>& kernels() { return kernels_; }
  const std::vector<size_t>& launches_of(size_t kernel) const { return launches_[kernel]; }
  const NamedTensors& inputs() const { return inputs_; }
  int threads() const { return threads_; }
  // Ends the tuning. The kernels, their launches and the inputs stay.
  Compilation finish(const Choice& choice);

  double now() override;
  std::unique_ptr<Trial> build(const Choice& choice, double deadline) override;
  void remember(size_t kernel) override;
  void remember_as_faster(const Choice& choice) override;
  bool is_known_as_faster(const Choice& choice) override;

 private:
  class ModelTrial;

  void find_kernels();
  Recompiler::Schedules schedules_of(const Choice& choice) const;
  std::string key_of(const Choice& choice) const;
  void show_progress();

  const ModelOptions& options_;
  Recompiler compiler_;
  std::chrono::steady_clock::time_point start_;
  NamedTensors inputs_;
  int threads_ = 1;
  bool is_quick_ = false;
  bool is_showing_progress_ = false;
  std::optional<LoadedModel> untuned_;
  std::optional<TuningRecords> records_;
  std::string model_key_;
  // For each kernel.
  std::vector<TunedKernel> kernels_;
  std::vector<std::vector<size_t>> launches_;
  std::vector<std::string> keys_;
  // Launches, and schedules with which they gave the right values.
  std::set<std::pair<size_t, std::string>> checked_;
};

}  // namespace gw
