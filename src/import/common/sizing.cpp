#include "import/common/sizing.h"

#include <algorithm>
#include <exception>

#include "import/common/equal_sizes.h"
#include "import/common/unused.h"

namespace gw {
namespace {

void check_examples(const Graph& graph, Bindings examples) {
  for (const Requirement& requirement : graph.requirements()) {
    if (examples.empty()) return;
    if (!is_known(requirement.lhs, examples) || !is_known(requirement.rhs, examples)) continue;
    bind_derived(Shape{requirement.lhs, requirement.rhs}, examples);
    check(requirement, examples);
  }
}

// Builds the graph again as long as that shows more sizes to be equal.
Graph import_as_guessed(Guesses& guesses, const GraphBuilder& build) {
  const OpenInputs& open = guesses.inputs();
  for (EqualSizes equal(open);;) {
    std::vector<Input> inputs = open.inputs;
    for (Input& input : inputs) {
      for (Size& size : input.type.shape) size = substitute(size, equal.replacements());
    }
    Graph whole;
    std::exception_ptr failure;
    try {
      build(whole, inputs, guesses);
    } catch (const Error&) {
      failure = std::current_exception();  // It may only be for want of what is learnt next.
    }
    guesses.spend(whole);
    check_examples(whole, open.examples);
    if (equal.learn(whole)) continue;
    if (failure) std::rethrow_exception(failure);

    Graph graph = without_unused_values(whole);
    graph.axis_names = open.axis_names;
    graph.assumptions = {equal.assumed(), guesses.assumed()};
    for (const std::string& words : open.assumed) {
      if (std::ranges::count(graph.assumptions.of_names, words) == 0)
        graph.assumptions.of_names.push_back(words);
    }
    return graph;
  }
}

}  // namespace

Graph import_with_sizes(const std::vector<DeclaredPort>& ports, const ImportOptions& options,
                        const GraphBuilder& build) {
  Guesses guesses(ports, options);
  std::string first_failure;
  do {
    try {
      guesses.start();
      return import_as_guessed(guesses, build);
    } catch (const ValuesNeeded&) {
      throw;
    } catch (const Error& error) {
      if (!first_failure.empty()) continue;
      first_failure = error.what();
      if (guesses.count() > 0) {
        first_failure += fmt::format(
            ". It was assumed that {}, and no other guess worked. Give the inputs' shapes",
            guesses.assumed().back());
      }
    }
  } while (guesses.try_others());
  throw Error(first_failure);
}

}  // namespace gw
