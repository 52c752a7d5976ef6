#include "tools/model/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "base/error.h"
#include "passes/last_positions.h"
#include "reference/interpreter.h"
#include "runtime/code_choice.h"
#include "runtime/context.h"
#include "target/target.h"
#include "tools/model/importers.h"
#include "tools/model/steps.h"
#include "tools/tune/tune.h"

namespace gw {
namespace {

std::vector<TensorInfo> inputs_of(const Graph& graph) {
  std::vector<TensorInfo> inputs;
  for (const Value input : graph.inputs()) {
    const std::string& name = input.as<Input>()->name;
    if (name != random_key_name) inputs.push_back({name, input.dtype(), input.shape()});
  }
  return inputs;
}

// The outputs that states are fed from are needed, whichever others are chosen.
void prepare_import(ModelOptions& options) {
  if (options.state.type && !options.state.is_given())
    fail("a state type has no use without state");
  options.import.keeps_caches = options.import.keeps_caches || options.state.is_given();
  if (options.import.outputs.empty()) return;
  options.import.keeps_presents = options.state.pairs_usual_names;
  for (const auto& [input, output] : options.state.pairs) options.import.outputs.push_back(output);
}

}  // namespace

void feed(Context& context, const NamedTensors& tensors) {
  const bool has_state = !context.program().plan().states.empty();
  for (const auto& [name, tensor] : tensors) {
    const bool is_state =
        has_state && std::ranges::count(context.stream().ports(), name, &TensorInfo::name) > 0;
    is_state ? context.stream().set(name, tensor) : context.set_input(name, tensor);
  }
}

NamedTensors name_outputs(const Model& model, const std::vector<Tensor>& outputs) {
  NamedTensors tensors;
  for (size_t i = 0; i < outputs.size(); ++i) tensors[model.outputs()[i].name] = outputs[i];
  return tensors;
}

Model::Model(const Source& source, ModelOptions options)
    : name_(source.name()), source_(source), options_(std::move(options)) {
  if (source.is_weld()) {
    adopt(for_this_machine(source.read_weld(options_.load.check_weights)));
  } else {
    check(options_.precision);
    prepare_import(options_);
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
  compilation_.reset();
  file_.reset();
  program_.reset();
  adopt(std::move(graph));
}

void Model::adopt(Graph graph) {
  graph_ = options_.last.empty() ? std::move(graph) : with_last_positions(graph, options_.last);
  if (options_.precision.is_given()) {
    check(options_.precision);
    apply(make_recipe(*graph_, options_.precision, options_.load.threads, progress()));
  }
  find_ports();
}

void Model::find_ports() {
  if (options_.state.is_given()) {
    StatefulGraph stateful = with_state(graph(), options_.state);
    stateful_ = std::move(stateful.graph);
    states_ = std::move(stateful.states);
  }
  const Graph& compiled = stateful_ ? *stateful_ : graph();
  inputs_ = inputs_of(compiled);
  outputs_.clear();
  for (const auto& [name, value] : compiled.outputs())
    outputs_.push_back({name, value.dtype(), value.shape()});
  name_axes(compiled.axis_names, inputs_, outputs_);
  state_ports_ = gw::state_ports(states_, inputs_);
  inputs_.resize(inputs_.size() - port_count(states_));
  outputs_.resize(outputs_.size() - port_count(states_));
}

Bindings Model::bind(const NamedTensors& tensors) const {
  std::vector<TensorInfo> ports = inputs_;
  std::ranges::copy_if(state_ports_, std::back_inserter(ports),
                       [&](const TensorInfo& state) { return tensors.contains(state.name); });
  return bind_inputs(ports, tensors);
}

NamedTensors Model::with_states(NamedTensors inputs) const {
  const Bindings sizes = bind(inputs);
  for (size_t index = 0; index < states_.size(); ++index) {
    const TensorInfo& port = state_ports_[index];
    if (!inputs.contains(port.name))
      inputs[port.name] = Tensor(port.dtype, first_dims(states_[index], port, sizes));
  }
  return inputs;
}

std::vector<Tensor> Model::without_states(const std::vector<Tensor>& results) const {
  std::vector<Tensor> outputs;
  for (size_t index = 0; index < results.size(); ++index) {
    if (std::ranges::count(states_, graph().outputs()[index].name, &State::output) == 0)
      outputs.push_back(results[index]);
  }
  return outputs;
}

void Model::apply(const Recipe& recipe) {
  Graph lossy = lossy_graph(graph(), recipe, progress());
  original_ = std::exchange(*graph_, std::move(lossy));
  recipe_ = to_text(recipe);
}

void Model::adopt(WeldFile file) {
  if (options_.backend == Backend::Reference) require_source("--target reference");
  std::ranges::copy(file.plan.public_inputs(), std::back_inserter(inputs_));
  std::ranges::copy(file.plan.public_outputs(), std::back_inserter(outputs_));
  states_ = file.plan.states;
  state_ports_ = file.plan.state_ports();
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
    const Graph& compiled = stateful_ ? *stateful_ : *graph_;
    if (!compilation_ && options_.tune) {
      if (find_targets(options_.compile.arch).size() > 1)
        fail("tuning is for one architecture, but '{}' names several", options_.compile.arch);
      ModelOptions options = options_;
      // The tuner takes the states' ports for plain ones.
      if (stateful_) options.tune->given = inputs_to_tune_on(*this, inputs_of(compiled));
      compilation_ = compile_tuned(compiled, options);
    }
    if (!compilation_) compilation_ = compile(compiled, options_.compile);
  } catch (const BrokenAssumption&) {
    throw;  // By the inputs that it is tuned on. The caller may reconsider.
  } catch (const Error& error) {
    fail("{}: {}", name_, error.what());
  }
  compilation_->package.for_each_plan([&](Plan& plan) {
    plan.lossy =
        to_text({.compute = options_.compile.compute, .state_type = options_.state.type}) + recipe_;
    plan.states = states_;
    plan.last = options_.last;
  });
  return *compilation_;
}

void Model::use_compiled(WeldFile file) { file_ = for_this_machine(std::move(file)); }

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
        return without_states(
            interpret(graph(), with_states(inputs), {.progress = progress(), .random = next()}));
      });
    };
  }
  return [this, next, program = program()](const NamedTensors& inputs) {
    Context context(program);
    context.set_progress(progress());
    context.set_random_state(next());
    feed(context, inputs);
    context.run();
    return context.outputs();
  };
}

}  // namespace gw
