#include "import/tensorflow/schedule.h"

#include <algorithm>
#include <numeric>

#include "import/common/context.h"
#include "import/common/order.h"

namespace gw::tensorflow {
namespace {

std::vector<size_t> sort_nodes(const Model& model) {
  Needs needs;
  for (const SourceNode& node : model.nodes) {
    std::vector<size_t>& needed = needs.emplace_back(node.controls);
    for (const TensorId input : node.inputs) {
      // A while loop is a cycle by design, and is refused by its operators' names.
      if (model.nodes[input.node].type != "NextIteration") needed.push_back(input.node);
    }
  }
  std::vector<size_t> all(needs.size());
  std::iota(all.begin(), all.end(), 0);
  return dependency_order(needs, all, [&](size_t node) { return describe(model.nodes[node]); });
}

std::optional<bool> stated_truth(const SourceNode& node) {
  const auto* type = node.find<ElementType>("dtype");
  const auto* value = node.find<StoredTensor>("value");
  if (!type || type->name != "bool" || !value || !value->dims.empty()) return std::nullopt;
  return within(describe(node), value->load).integer_at(0) != 0;
}

bool passes_on_its_input(const SourceNode& node) {
  const std::string& type = node.type;
  return !node.inputs.empty() &&
         (type == "Identity" || type == "PlaceholderWithDefault" || type == "Switch");
}

// The rest give no tensor, or one that isn't computed.
bool can_be_an_output(const SourceNode& node) {
  const std::string& type = node.type;
  return type != "NoOp" && type != "Assert" && type != "Const" && !type.starts_with("Placeholder");
}

}  // namespace

Schedule::Schedule(const Model& model)
    : model_(model), order_(sort_nodes(model)), facts_(model.nodes.size()) {
  for (const size_t position : order_) settle(position);
}

void Schedule::settle(size_t position) {
  const SourceNode& node = model_.nodes[position];
  Facts& facts = facts_[position];
  if (node.type == "Const") facts.truth = stated_truth(node);
  if (passes_on_its_input(node)) facts.truth = facts_[node.inputs[0].node].truth;

  const auto is_given = [&](TensorId input) { return is_live(input); };
  const auto runs = [&](size_t control) { return facts_[control].is_live; };
  facts.is_live = node.type == "Merge" ? std::ranges::any_of(node.inputs, is_given)
                                       : std::ranges::all_of(node.inputs, is_given) &&
                                             std::ranges::all_of(node.controls, runs);
}

bool Schedule::is_live(TensorId tensor) const {
  const SourceNode& node = model_.nodes[tensor.node];
  if (node.type == "Switch" && node.inputs.size() == 2) {
    const std::optional<bool> truth = facts_[node.inputs[1].node].truth;
    if (truth && *truth != (tensor.output == 1)) return false;
  }
  return facts_[tensor.node].is_live;
}

std::vector<size_t> Schedule::unused_nodes() const {
  std::vector<bool> is_used(model_.nodes.size());
  for (const SourceNode& node : model_.nodes) {
    for (const TensorId input : node.inputs) is_used[input.node] = true;
    for (const size_t control : node.controls) is_used[control] = true;
  }
  std::vector<size_t> unused;
  for (size_t position = 0; position < is_used.size(); ++position) {
    const SourceNode& node = model_.nodes[position];
    // tf.cond marks each branch with a copy of its condition, whether or not it is used.
    const bool marks_a_branch = node.type == "Identity" && node.inputs.size() == 1 &&
                                model_.nodes[node.inputs[0].node].type == "Switch";
    if (!is_used[position] && is_live({position}) && can_be_an_output(node) && !marks_a_branch) {
      unused.push_back(position);
    }
  }
  return unused;
}

std::vector<size_t> Schedule::needed_by(const std::vector<size_t>& roots) const {
  std::vector<bool> is_needed(model_.nodes.size());
  for (std::vector<size_t> pending = roots; !pending.empty();) {
    const size_t position = pending.back();
    pending.pop_back();
    if (is_needed[position]) continue;
    is_needed[position] = true;
    for (const TensorId input : model_.nodes[position].inputs) {
      if (is_live(input)) pending.push_back(input.node);
    }
  }
  std::vector<size_t> order = order_;
  std::erase_if(order, [&](size_t position) { return !is_needed[position]; });
  return order;
}

}  // namespace gw::tensorflow
