// Operators that hand their inputs on unchanged.
#include "base/error.h"
#include "import/tensorflow/operators.h"

namespace gw::tensorflow {
namespace {

constexpr std::string_view constant_only = "branches are supported only on a constant condition";

// `note` is an attribute that only describes the input or words an error.
Operator identity(std::string_view note = "") {
  return [note](TfNode& node) {
    node.ignore(note);
    return node.input(0);
  };
}

// The schedule has already cut off the users of the output that isn't taken.
std::vector<Value> branch(TfNode& node) {
  if (!node.known().tensor(node.scalar_input(1))) {
    fail("{}, but this one is computed at run time", constant_only);
  }
  return {node.input(0), node.input(0)};
}

// It sees only the inputs from branches that can run.
Value merge(TfNode& node) {
  if (node.input_count() > 1) fail("{}, but {} can run", constant_only, node.input_count());
  return node.input(0);
}

}  // namespace

Operators plumbing_operators() {
  return {
      {"CheckNumerics", identity("message")},
      {"EnsureShape", identity("shape")},
      {"Identity", identity()},
      {"IdentityN", &TfNode::all_inputs},
      {"Merge", merge},
      {"PlaceholderWithDefault", identity("shape")},
      {"PreventGradient", identity("message")},
      {"Snapshot", identity()},
      {"StopGradient", identity()},
      {"Switch", branch},
  };
}

}  // namespace gw::tensorflow
