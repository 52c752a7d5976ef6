// Writes schedules down as plans: buffers, weights and launches. What is equal is kept once.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/codegen.h"
#include "compiler/compiler.h"

namespace gw {

// The code and the weights that a model's plan shares with the plans of its bodies.
class Library {
 public:
  // The function's symbol.
  std::string add_function(const std::string& name, std::string mlir, int threads);
  // The weight's number.
  int add_weight(PackedWeight weight);
  std::string next_launch_name(const std::string& kind);
  std::string mlir_listing() const;
  // For the code of another architecture, which may use the same weights.
  void forget_functions();

  std::vector<Function> functions;
  std::vector<Weight> weights;
  std::vector<std::string> weight_keys;

 private:
  std::unordered_map<std::string, std::string> symbols_;  // By MLIR text.
  std::map<std::string, int> weight_numbers_;
  int launches_ = 0;
};

class Planner {
 public:
  Planner(const Graph& graph, const FusedGraph& fused, Library& library);

  void add_launch(const Kernel& kernel, KernelCode code);
  void add_call(const Kernel& kernel, const CallStage& stage, std::vector<Plan> bodies);

  Plan plan;
  // For each launch. See Compilation.
  std::vector<std::vector<Value>> members;
  std::vector<std::vector<LaunchResult>> results;

 private:
  Launch& start_launch(const Kernel& kernel);
  std::vector<std::string> source_names(const std::vector<Value>& values) const;
  int add_buffer(Buffer buffer);
  int buffer_for(int storage);
  int buffer_for(PackedWeight weight);

  const FusedGraph& fused_;
  Library& library_;
  std::set<std::string> computing_sources_;  // Source nodes that are more than views.
  std::map<int, int> storage_buffers_;
  std::map<int, int> weight_buffers_;
};

}  // namespace gw
