// Runs a compiled part on the tensors of the one node that ONNX Runtime has put in its place.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "provider/host_graph.h"
#include "provider/variants.h"

namespace gw::provider {

class FusedNode : public OrtNodeComputeInfo {
 public:
  struct Manner {
    std::optional<uint64_t> random_seed;
    bool shares_cores = false;  // With nodes that ONNX Runtime runs.
    bool may_spin = true;
  };

  FusedNode(const HostNode& node, std::shared_ptr<Variants> variants, const Manner& manner);

 private:
  void compute(OrtKernelContext* call);
  void compute_with(Context& context, std::span<const TensorView> inputs, OrtKernelContext* call);
  void run(Context& context, const OrtKernelContext* call);

  std::shared_ptr<Variants> variants_;
  Manner manner_;
  std::vector<size_t> input_places_;   // For each of the program's inputs, the node's.
  std::vector<size_t> output_places_;  // For each of the node's outputs, the program's.
  std::atomic<uint64_t> runs_ = 0;
  std::atomic<bool> was_long_ = false;
};

}  // namespace gw::provider
