// The toolchain library's side of the interface through which the C API and Python use it.
#include "front/toolchain.h"

#include "import/onnx/operators.h"
#include "tools/model/declaration.h"
#include "tools/reports/progress_line.h"
#include "tools/reports/reports.h"

namespace gw {
namespace {

// Each tool delays forks while it works. They may happen whenever it reports its progress, which
// is often, and is the only time that it calls its user, who may be waiting for a fork.
ModelOptions allowing_forks(ModelOptions options) {
  options.compile.progress = [report = options.compile.progress](auto... news) {
    const AllowForks meanwhile;
    report(news...);
  };
  return options;
}

// Tuning is long enough for even a library to show how it goes, as the command does.
ModelOptions showing_tuning(ModelOptions options) {
  if (!options.tune) return options;
  options.tune->report = print_message;
  options.compile.progress = [report = options.compile.progress,
                              line = std::make_shared<ProgressLine>()](
                                 std::string_view activity, int64_t done, int64_t total) {
    if (activity == "tuning") (*line)(activity, done, total);
    report(activity, done, total);
  };
  return options;
}

Model open(const Toolchain::Subject& subject, const ModelOptions& options) {
  return std::visit(
      [&](const auto& from) { return Model(from, allowing_forks(showing_tuning(options))); },
      subject);
}

template <typename Result>
Report report(const Result& result) {
  return {text_report(result), json_report(result)};
}

class Tools : public Toolchain {
  std::shared_ptr<const Package> compile(const Source& source,
                                         const ModelOptions& options) const override {
    const DelayForks working;
    const auto model = std::make_shared<Model>(source, allowing_forks(showing_tuning(options)));
    return {model, &model->compilation().package};
  }

  std::string declaration(const Source& source) const override { return declaration_json(source); }

  std::string onnx_operators() const override {
    const DelayForks working;
    std::string lines;
    for (const auto& [type, import] : onnx::all_operators()) lines += fmt::format("{}\n", type);
    return lines;
  }

  Interpreter interpret(const Source& source, const ModelOptions& options) const override {
    const DelayForks working;
    const auto model = std::make_shared<Model>(source, allowing_forks(options));
    return {model->inputs(),
            model->outputs(),
            model->graph().metadata,
            !model->assumptions().empty(),
            model->state_ports(),
            [model, run = model->runner()](const NamedTensors& inputs) {
              const DelayForks running;
              return run(inputs);
            }};
  }

  Report explain(const Subject& subject, const ModelOptions& options) const override {
    const DelayForks working;
    Model model = open(subject, options);
    return report(gw::explain(model));
  }

  Report verify(const Subject& subject, const ModelOptions& options, const InputOptions& inputs,
                const VerifyOptions& checks) const override {
    const DelayForks working;
    Model model = open(subject, options);
    return report(gw::verify(model, make_inputs(model, inputs), checks));
  }
};

}  // namespace
}  // namespace gw

const gw::Toolchain* graphweld_toolchain(gw::ForkGate& gate) {
  gw::adopt_fork_gate(gate);
  static const gw::Tools tools;
  return &tools;
}
