#include "tools/model/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "base/error.h"
#include "reference/interpreter.h"
#include "runtime/context.h"
#include "tools/model/importers.h"
#include "tools/tune/tune.h"

namespace gw {

NamedTensors name_outputs(const Model& model, const std::vector<Tensor>& outputs) {
  NamedTensors tensors;
  for (size_t i = 0; i < outputs.size(); ++i) tensors[model.outputs()[i].name] = outputs[i];
  return tensors;
}

Model::Model(const Source& source, ModelOptions options)
    : name_(source.name()), source_(source), options_(std::move(options)) {
  if (source.is_weld()) {
    adopt(source.read_weld(options_.load.check_weights));
  } else {
    check(options_.precision);
    options_.import.progress = progress();
    Graph graph = imported();
    // Calibrating runs the graph, which must therefore suit the samples.
    const std::optional<Calibration>& samples = options_.precision.calibration;
    if (!graph.assumptions.empty() && samples && !samples->names.empty() &&
        options_.import.examples.empty()) {
      for (const auto& [name, tensor] : samples->read(0))
        options_.import.examples[name] = tensor.dims();
      graph = imported();
    }
    adopt(std::move(graph));
  }
}

Model::Model(std::string name, Graph graph, ModelOptions options)
    : name_(std::move(name)), options_(std::move(options)) {
  adopt(std::move(graph));
}

Model::Model(const Program& program, ModelOptions options)
    : name_(program.file().name), options_(std::move(options)), program_(program) {
  adopt(program.file());
}

Graph Model::imported() const {
  progress()("importing", 0, 0);
  return source_.bytes ? import_model(*source_.bytes, options_.import)
                       : import_model(source_.path, options_.import);
}

const Assumptions& Model::assumptions() const {
  return graph_ ? graph_->assumptions : file_.value().plan.assumptions;
}

void Model::reconsider(const NamedTensors& inputs, const BrokenAssumption& broken) {
  if (!graph_ || (source_.path.empty() && !source_.bytes)) throw;
  ImportOptions& options = options_.import;
  bool is_news = false;
  for (const auto& [name, tensor] : inputs)
    is_news = options.examples.emplace(name, tensor.dims()).second || is_news;
  if (const auto& [assumption, value] = broken.cause.finding; !assumption.empty() || value != 0) {
    const std::string key = assumption.empty() ? std::to_string(value) : assumption;
    is_news = options.findings.emplace(key, value).second || is_news;
  }
  if (!is_news) throw Error(broken.cause.what());
  Graph graph;
  try {
    graph = imported();
  } catch (const Error&) {
    // With no assumption to blame, the inputs were simply wrong.
    if (broken.cause.finding.assumption.empty()) throw Error(broken.cause.what());
    throw;
  }
  inputs_.clear();
  outputs_.clear();
  compilation_.reset();
  program_.reset();
  adopt(std::move(graph));
}

void Model::adopt(Graph graph) {
  for (const Value input : graph.inputs()) {
    const std::string& name = input.as<Input>()->name;
    if (name != random_key_name) inputs_.push_back({name, input.dtype(), input.shape()});
  }
  for (const auto& [name, value] : graph.outputs()) {
    outputs_.push_back({name, value.dtype(), value.shape()});
  }
  name_axes(graph.axis_names, inputs_, outputs_);
  graph_ = std::move(graph);
  if (!options_.precision.is_given()) return;
  check(options_.precision);
  apply(make_recipe(*graph_, options_.precision, options_.load.threads, progress()));
}

void Model::apply(const Recipe& recipe) {
  Graph lossy = lossy_graph(graph(), recipe, progress());
  original_ = std::exchange(*graph_, std::move(lossy));
  recipe_ = to_text(recipe);
}

void Model::adopt(WeldFile file) {
  if (options_.backend == Backend::Reference) require_source("--target reference");
  inputs_ = file.plan.inputs;
  outputs_ = file.plan.outputs;
  chosen_sizes_ = choose_sizes(inputs_, options_.import);
  file_ = std::move(file);
}

void Model::require_source(std::string_view purpose) const {
  if (!graph_) fail("{}: {} needs a source model, but this one is compiled", name_, purpose);
}

const Graph& Model::graph() const {
  require_source("reading the graph");
  return *graph_;
}

const Compilation& Model::compilation() {
  require_source("compiling");
  if (options_.backend == Backend::Reference) {
    fail("--target reference interprets the graph, so it has no compiled code or kernels");
  }
  try {
    if (!compilation_) {
      compilation_ =
          options_.tune ? compile_tuned(*graph_, options_) : compile(*graph_, options_.compile);
    }
  } catch (const BrokenAssumption&) {
    throw;  // By the inputs that it is tuned on. The caller may reconsider.
  } catch (const Error& error) {
    fail("{}: {}", name_, error.what());
  }
  compilation_->package.plan.lossy = to_text({.compute = options_.compile.compute}) + recipe_;
  return *compilation_;
}

const Plan& Model::plan() { return file_ ? file_->plan : compilation().package.plan; }

int64_t Model::weight_bytes() {
  size_t total = 0;
  if (file_) {
    for (const auto weight : file_->weights) total += weight.size();
  } else {
    for (const Weight& weight : compilation().package.weights) total += weight.bytes;
  }
  return static_cast<int64_t>(total);
}

const Program& Model::program() {
  if (!program_) {
    program_ = file_ ? Program(*file_, options_.load)
                     : Program::load(compilation().package, options_.load, progress());
  }
  return *program_;
}

Runner Model::runner(const RandomState& first) {
  const auto next = [seed = first.seed, runs = std::make_shared<std::atomic<uint64_t>>(first.run)] {
    return RandomState{seed, (*runs)++};
  };
  if (options_.backend == Backend::Reference) {
    return [this, next](const NamedTensors& inputs) {
      return assuming(assumptions(), [&] {
        bind_inputs(inputs_, inputs);
        return interpret(graph(), inputs, {.progress = progress(), .random = next()});
      });
    };
  }
  return [this, next, program = program()](const NamedTensors& inputs) {
    return run(program, inputs, progress(), next());
  };
}

}  // namespace gw
