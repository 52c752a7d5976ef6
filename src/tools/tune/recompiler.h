// Compiles one graph many times with other schedules. Only new kernels are compiled, and only new
// layouts of the weights are packed.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/memo.h"
#include "format/pages.h"
#include "runtime/program.h"
#include "tools/tune/order.h"

namespace gw {

class Recompiler {
 public:
  // The descriptions of schedules, by launch. Other launches, and those of bodies, stay untuned.
  using Schedules = std::map<size_t, std::string>;

  // The graph must outlive this.
  Recompiler(const Graph& graph, CompileOptions options, const LoadOptions& load);

  // The values in the result belong to this recompiler.
  Compilation compile(const Schedules& schedules, const Progress& progress);
  // A last compile, whose result stands alone.
  Compilation finish(const Schedules& schedules, const Progress& progress) &&;

  // These two are for the latest compile. The program is only fit to run, and not to be saved.
  Program load(const Package& package, const Progress& progress);
  const std::string& mlir_of(const Launch& launch) const;

  // For each launch, as they were in the first compile.
  const std::vector<std::vector<DescribedCandidate>>& candidates() const { return candidates_; }

 private:
  struct Packed {
    Pages pages;
    Weight source;  // A weight's key may be an address, which this keeps from being used again.
  };

  size_t pick(const Schedules& schedules, const Kernel& kernel,
              const std::vector<Candidate>& listed);
  WeldFile with_shared_weights(const Package& package, const Progress& progress);

  const Graph& graph_;
  CompileOptions options_;
  LoadOptions load_;
  CompileMemo memo_;
  std::vector<std::vector<DescribedCandidate>> candidates_;
  std::map<std::string, std::weak_ptr<const Packed>> packed_;  // The programs own them.
};

}  // namespace gw
