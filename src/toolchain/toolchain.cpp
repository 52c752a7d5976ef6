// The toolchain library's side of the interface through which the C API and Python use it.
#include "front/toolchain.h"

#include "tools/reports.h"

namespace gw {
namespace {

Model open(const Toolchain::Subject& subject, const ModelOptions& options) {
  return std::visit([&](const auto& from) { return Model(from, options); }, subject);
}

template <typename Result>
Report report(const Result& result) {
  return {text_report(result), json_report(result)};
}

class Tools : public Toolchain {
  std::shared_ptr<const Package> compile(const Source& source,
                                         const ModelOptions& options) const override {
    const auto model = std::make_shared<Model>(source, options);
    return {model, &model->compilation().package};
  }

  Interpreter interpret(const Source& source, const ModelOptions& options) const override {
    const auto model = std::make_shared<Model>(source, options);
    return {model->inputs(), model->outputs(), model->graph().metadata,
            [model, run = model->runner()](const NamedTensors& inputs) { return run(inputs); }};
  }

  Report explain(const Subject& subject, const ModelOptions& options) const override {
    Model model = open(subject, options);
    return report(gw::explain(model));
  }

  Report verify(const Subject& subject, const ModelOptions& options, const InputOptions& inputs,
                const VerifyOptions& checks) const override {
    Model model = open(subject, options);
    return report(gw::verify(model, make_inputs(model, inputs), checks));
  }
};

}  // namespace
}  // namespace gw

const gw::Toolchain* graphweld_toolchain() {
  static const gw::Tools tools;
  return &tools;
}
