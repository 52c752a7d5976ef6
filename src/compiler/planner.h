// Writes a schedule down as a plan: buffers, weights and launches. What is equal is kept once.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/codegen.h"
#include "compiler/compiler.h"

namespace gw {

class Planner {
 public:
  // Fills in `compilation`, whose optimised graph is the schedule's.
  Planner(const Schedule& schedule, Compilation& compilation);

  void add_launch(const Kernel& kernel, KernelCode code);

  const std::vector<Function>& functions() const { return functions_; }
  std::string mlir_listing() const;

 private:
  std::vector<std::string> source_names(const std::vector<Value>& values) const;
  int add_buffer(Buffer buffer);
  int buffer_for(int storage);
  int buffer_for(PackedWeight weight);

  const Schedule& schedule_;
  Compilation& compilation_;
  Plan& plan_;
  std::set<std::string> computing_sources_;  // Source nodes that are more than views.
  std::map<int, int> storage_buffers_;
  std::map<std::string, int> weight_buffers_;
  std::vector<Function> functions_;
  std::unordered_map<std::string, std::string> symbols_;  // By MLIR text.
};

}  // namespace gw
