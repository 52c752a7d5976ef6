#include "import/onnx/overrides.h"

namespace gw::onnx {

Model with_overrides(Model model, const ImportOptions& options) {
  for (Port& input : model.inputs) {
    if (input.shape && input.shape->empty() && options.shapes.contains(input.name)) {
      input.shape.reset();
    }
  }
  const auto make_input = [&](const std::string& name, DType dtype) {
    model.inputs.push_back({name, std::string(long_name(dtype))});
    model.initialisers.erase(name);
  };
  // The stored value isn't read here, as the caller may be supplying what its file lacks.
  for (const auto& [name, value] : options.values) {
    if (model.initialisers.contains(name)) make_input(name, value.dtype());
  }
  for (const auto& [name, shape] : options.shapes) {
    const auto stored = model.initialisers.find(name);
    if (stored != model.initialisers.end()) make_input(name, stored->second.load().dtype());
  }
  return model;
}

}  // namespace gw::onnx
