#include "import/common/summary.h"

namespace gw {

ModelSummary::Port summarise_port(const DeclaredPort& port) {
  ModelSummary::Port summary{port.name, port.element_type};
  if (!port.shape) return summary;
  std::vector<std::string>& sizes = summary.sizes.emplace();
  for (const Size& size : *port.shape) {
    sizes.push_back(size.as_symbol() ? *size.as_symbol() : to_string(size));
  }
  return summary;
}

}  // namespace gw
