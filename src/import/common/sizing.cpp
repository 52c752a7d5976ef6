#include "import/common/sizing.h"

#include <exception>
#include <set>

#include "base/fingerprint.h"
#include "graph/verify.h"
#include "import/common/equal_sizes.h"
#include "import/common/unused.h"

namespace gw {
namespace {

// A requirement that follows from a wrong guess may fail before the run can check the guess itself.
void avoid_broken_requirements(const Graph& graph, const Bindings& findings) {
  if (findings.empty()) return;
  for (const Requirement& requirement : graph.requirements()) {
    if (findings.contains(std::to_string(fingerprint(requirement))))
      fail("{}: the sizes of this run don't suit it", requirement.context);
  }
}

// Builds the graph again as long as that shows more sizes to be equal.
Graph import_as_guessed(Guesses& guesses, const Bindings& findings, const GraphBuilder& build) {
  const OpenInputs& open = guesses.inputs();
  for (EqualSizes equal(open);;) {
    std::vector<Input> inputs = open.inputs;
    for (Input& input : inputs) {
      for (Size& size : input.type.shape) size = substitute(size, equal.replacements());
    }
    guesses.suspect({});
    Graph whole;
    std::exception_ptr failure;
    try {
      build(whole, inputs, guesses);
    } catch (const Error&) {
      failure = std::current_exception();  // It may only be for want of what is learnt next.
    }
    guesses.spend(whole);
    if (!open.examples.empty()) check_requirements(whole, open.examples);
    if (equal.learn(whole)) continue;
    if (failure) std::rethrow_exception(failure);
    avoid_broken_requirements(whole, findings);

    Graph graph = without_unused_values(whole);
    graph.axis_names = open.axis_names;
    graph.assumptions = guesses.assumed();
    std::set<std::string> of_names(open.assumed.begin(), open.assumed.end());
    of_names.insert(equal.assumed().begin(), equal.assumed().end());
    std::vector<std::string>& all = graph.assumptions.of_names;
    all.insert(all.begin(), of_names.begin(), of_names.end());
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
      return import_as_guessed(guesses, options.findings, build);
    } catch (const ValuesNeeded&) {
      throw;
    } catch (const Error& error) {
      if (!first_failure.empty()) continue;
      first_failure = error.what();
      if (const std::optional<std::string> guess = guesses.prime_suspect()) {
        first_failure += fmt::format(
            ". It was assumed that {}, and no other guess worked. Give the inputs' shapes", *guess);
      }
    }
  } while (guesses.try_others());
  throw Error(first_failure);
}

}  // namespace gw
