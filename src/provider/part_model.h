// Writes a part of ONNX Runtime's graph as an ONNX model, for the importer and the cache's key.
#pragma once

#include <string>

#include "provider/partition.h"
#include "runtime/signature.h"

namespace gw::provider {

struct PartModel {
  std::string onnx;
  // The values of the inputs that stand for large constants, which spares them a copy and ONNX's
  // limit of 2 GB. They are views of ONNX Runtime's memory.
  NamedTensors weights;
};

PartModel write_model(const HostGraph& graph, const Part& part);

}  // namespace gw::provider
