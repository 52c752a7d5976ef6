// A source model or a .weld file, compiled and loaded only as far as it is used.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/random_key.h"
#include "compiler/compiler.h"
#include "import/common/options.h"
#include "passes/state.h"
#include "runtime/program.h"
#include "runtime/signature.h"
#include "tools/model/chosen_sizes.h"
#include "tools/model/precision.h"
#include "tools/model/source.h"
#include "tools/tune/options.h"

namespace gw {

class Context;

enum class Backend : uint8_t { Compiled, Reference };

struct ModelOptions {
  // On a .weld, the sizes here only size made-up inputs and reports.
  ImportOptions import;
  CompileOptions compile;
  LoadOptions load;
  Backend backend = Backend::Compiled;
  PrecisionOptions precision;
  std::optional<uint64_t> random_seed;
  std::optional<TuneOptions> tune;
  StateOptions state;
  std::vector<std::string> last;  // The outputs that keep only their last position.

  // A check runs several forms of a model, which must all draw the same numbers.
  RandomState random_state_for_checks() const { return {random_seed.value_or(0)}; }
};

// Gives the outputs in the model's order. With state, each call is the first run of a new stream,
// whose states start as the inputs of their names if there are any.
using Runner = std::function<std::vector<Tensor>(const NamedTensors&)>;

class Model {
 public:
  Model(const Source& source, ModelOptions options);
  Model(const std::filesystem::path& path, ModelOptions options)
      : Model(Source{path}, std::move(options)) {}
  Model(std::string name, Graph graph, ModelOptions options = {});
  explicit Model(const Program& program, ModelOptions options = {});

  // The path, where it came from a file.
  const std::string& name() const { return name_; }
  const Source& source() const { return source_; }
  const ModelOptions& options() const { return options_; }
  const Progress& progress() const { return options_.compile.progress; }
  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  const std::vector<TensorInfo>& outputs() const { return outputs_; }
  // Those two leave out the states.
  const std::vector<State>& states() const { return states_; }
  const std::vector<TensorInfo>& state_ports() const { return state_ports_; }
  // Checks a complete set of inputs, which may also hold states, and gives their sizes.
  Bindings bind(const NamedTensors& tensors) const;
  // The values that the options give to sizes that the model leaves open.
  const SizeBinder& chosen_sizes() const { return chosen_sizes_; }

  const Assumptions& assumptions() const;
  // Imports the model again, for inputs that broke an assumption. Call it while handling `broken`.
  // It throws what is wrong with the inputs if that is of no help, or if there is no source.
  void reconsider(const NamedTensors& inputs, const BrokenAssumption& broken);

  bool is_source() const { return graph_.has_value(); }
  // Throws an Error that says that `purpose` needs a source model, unless this is one.
  void require_source(std::string_view purpose) const;
  // With any lossy options applied. Its states are still inputs and outputs.
  const Graph& graph() const;
  // The graph before them, or null if there are none.
  const Graph* original_graph() const { return original_ ? &*original_ : nullptr; }
  void apply(const Recipe& recipe);
  // The inputs for those two graphs, with zeros for the states that aren't given.
  NamedTensors with_states(NamedTensors inputs) const;
  // Of all that those graphs give, the model's outputs.
  std::vector<Tensor> without_states(const std::vector<Tensor>& results) const;
  const Compilation& compilation();
  // Takes what an earlier compile made of the same source and options, for plan() and program().
  void use_compiled(WeldFile file);
  // Doesn't load code, so it works for any architecture.
  const Plan& plan();
  int64_t weight_bytes();
  const Program& program();
  // Valid as long as the model stays where it is. Each runner counts its own runs.
  Runner runner() { return runner({options_.random_seed}); }
  Runner runner(const RandomState& first);

 private:
  Graph imported() const;
  void adopt(Graph graph);
  void adopt(WeldFile file);
  void find_ports();

  std::string name_;
  Source source_;
  ModelOptions options_;
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  std::vector<State> states_;
  std::vector<TensorInfo> state_ports_;
  SizeBinder chosen_sizes_;
  std::optional<Graph> graph_;
  std::optional<Graph> original_;
  std::optional<Graph> stateful_;  // What is compiled, where there are states.
  std::string recipe_;
  std::optional<Compilation> compilation_;
  std::optional<WeldFile> file_;
  std::optional<Program> program_;
};

// Gives a context its inputs, and its stream those tensors that are named after states.
void feed(Context& context, const NamedTensors& tensors);

NamedTensors name_outputs(const Model& model, const std::vector<Tensor>& outputs);

}  // namespace gw
