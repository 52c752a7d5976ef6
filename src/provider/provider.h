// The provider of one session. ONNX Runtime asks it which nodes it takes, and then for their code.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "provider/fused_node.h"
#include "provider/settings.h"

namespace gw::provider {

class Provider : public OrtEp {
 public:
  Provider(Settings settings, const OrtLogger* logger);

 private:
  void claim(const OrtGraph* handle, OrtEpGraphSupportInfo* support);
  void deliver(std::span<const OrtGraph*> graphs, const OrtNode** fused_nodes,
               OrtNodeComputeInfo** computations, OrtNode** context_nodes);
  std::shared_ptr<Variants> variants_for(const OrtGraph* graph, const HostNode& fused) const;

  Settings settings_;
  const OrtLogger* logger_;
  std::map<std::string, std::shared_ptr<Variants>> claimed_;  // By the name of each output.
  bool is_split_ = false;
  bool has_delivered_ = false;
};

}  // namespace gw::provider
