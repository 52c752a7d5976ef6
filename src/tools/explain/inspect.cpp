#include "tools/explain/inspect.h"

#include "format/reader.h"
#include "target/target.h"
#include "tools/model/importers.h"
#include "tools/model/model.h"

namespace gw {
namespace {

ModelSummary::Port port_of(const TensorInfo& info) {
  std::vector<std::string> sizes;
  for (const Size& size : info.named_shape()) {
    sizes.push_back(size.as_symbol() ? *size.as_symbol() : to_string(size));
  }
  return {info.name, std::string(long_name(info.dtype)), sizes};
}

}  // namespace

Inspection inspect(const std::filesystem::path& path) {
  if (!is_weld(path)) return {.summary = summarise_model(path)};
  const WeldFile file = read_weld(path);
  const std::span inputs = file.plan.public_inputs();
  ModelSummary summary{.size_names = size_names(std::vector(inputs.begin(), inputs.end())),
                       .metadata = file.plan.metadata};
  for (const TensorInfo& input : inputs) summary.inputs.push_back(port_of(input));
  for (const TensorInfo& output : file.plan.public_outputs())
    summary.outputs.push_back(port_of(output));
  for (const auto weight : file.weights) summary.weight_bytes += std::ssize(weight);
  Inspection::Code code{.machine = file.machine,
                        .features = file.least_features(),
                        .architectures = {arch_name(file.machine, file.features)}};
  for (size_t next = 0; file.fallbacks && next < file.fallbacks->size(); ++next)
    code.architectures.push_back(arch_name(file.machine, (*file.fallbacks)[next].features));
  for_each_launch(file.plan, [&](const Launch& launch) { ++code.kernel_counts[launch.kind]; });
  Inspection inspection{summary, code};
  for (const TensorInfo& state : file.plan.state_ports())
    inspection.states.push_back(port_of(state));
  return inspection;
}

}  // namespace gw
