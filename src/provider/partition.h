// Groups the nodes that we support into parts, each of which can run as one node.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "provider/host_graph.h"

namespace gw::provider {

struct Part {
  std::vector<const HostNode*> nodes;
  std::vector<const HostValue*> inputs;
  std::vector<const HostValue*> constants;
  std::vector<const HostValue*> outputs;
};

using NodeSet = std::set<const HostNode*>;

// Those whose operators and element types we know, in their subgraphs too.
NodeSet supported_nodes(const HostGraph& graph, const std::set<std::string>& operators);

// As few parts as there can be with no cycle between them and the other nodes. It leaves out the
// nodes that would exchange anything but a plain tensor with ONNX Runtime.
std::vector<Part> partition(const HostGraph& graph, NodeSet supported);

}  // namespace gw::provider
