#include "tools/explain/drawing.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "fusion/group.h"

namespace gw {
namespace {

// In launches. A longer arrow is slow to lay out and hard to follow, so it starts at a link.
constexpr int longest_arrow = 12;

// Whether a value only shows a constant, or repeats another value.
bool is_trivial(Value value) { return value.as<Broadcast>() || viewed(value).as<Constant>(); }

class Drawer {
 public:
  void add_input(Value value) {
    stored_[value] = add({"input", value.as<Input>()->name, to_string(value.type())});
  }

  void add_kernel(int kernel, const std::vector<Value>& members,
                  const std::vector<LaunchResult>& results) {
    kernel_ = kernel;
    local_.clear();
    const auto is_result = [&](Value value) {
      return std::ranges::count(results, value, &LaunchResult::value) > 0;
    };
    std::optional<int> partials = std::exchange(partials_, std::nullopt);
    for (const Value member : members) {
      if (is_trivial(member) && !is_result(member)) continue;
      const bool is_copy = members.size() == 1 && is_in_memory(member);
      const int box = add_value(member, kernel, is_copy ? "copy" : op_name(member.op()));
      for (const Value source : is_copy ? std::vector{member} : member.operands()) {
        connect(source, box);
      }
      if (partials && is_anchor(member)) drawing.arrows.push_back({*partials, box});
      if (results.empty() && member.as<Reduce>()) partials_ = box;
      local_[member] = box;
    }
    for (const LaunchResult& result : results) stored_[result.value] = local_.at(result.value);
  }

  void add_output(const Output& output) {
    local_.clear();
    const std::optional<int> source = box_of(output.value);
    const int box = add({"output", output.name, to_string(output.value.type())});
    if (source) drawing.arrows.push_back({*source, box});
  }

  Drawing drawing;

 private:
  int add(Drawing::Box box) {
    drawing.boxes.push_back(std::move(box));
    added_at_.push_back(kernel_);
    return static_cast<int>(drawing.boxes.size()) - 1;
  }

  int add_value(Value value, int kernel, std::string_view title) {
    const char* role = is_anchor(value) ? "anchor" : is_view(value) ? "view" : "op";
    const auto* reduce = value.as<Reduce>();
    return add({role, std::string(reduce ? to_string(reduce->reduction) : title),
                to_string(value.type()), value.sources(), kernel});
  }

  bool is_in_memory(Value value) const { return value.as<Constant>() || stored_.contains(value); }

  std::optional<int> box_of(Value value) {
    if (local_.contains(value)) return local_.at(value);
    if (stored_.contains(value)) return stored_.at(value);
    if (value.as<Broadcast>()) return box_of(value.operand(0));
    if (is_trivial(value)) return std::nullopt;

    // Its producers wrote into it, so it belongs to no kernel.
    const int box =
        add_value(value, Drawing::no_kernel, std::string(op_name(value.op())) + " in place");
    for (const Value operand : value.operands()) connect(operand, box);
    return stored_[value] = box;
  }

  void connect(Value source, int to) {
    std::optional<int> from = box_of(source);
    if (!from) return;
    if (kernel_ - added_at_[*from] > longest_arrow) from = link_to(*from);
    drawing.arrows.push_back({*from, to});
  }

  int link_to(int original) {
    const auto [link, is_new] = links_.try_emplace({kernel_, original});
    if (is_new) {
      const Drawing::Box& box = drawing.boxes[original];
      link->second = add({.role = "link", .title = box.title, .original = original});
    }
    return link->second;
  }

  int kernel_ = 0;
  std::vector<int> added_at_;  // For each box, the launch at which it was added.
  std::map<Value, int> stored_;
  std::map<Value, int> local_;
  std::map<std::pair<int, int>, int> links_;
  std::optional<int> partials_;  // What the last launch left of a split reduction.
};

}  // namespace

Drawing draw(const Compilation& compilation) {
  Drawer drawer;
  for (const Value input : compilation.optimised.inputs()) drawer.add_input(input);
  for (int kernel = 0; kernel < std::ssize(compilation.members); ++kernel) {
    drawer.add_kernel(kernel, compilation.members[kernel], compilation.results[kernel]);
  }
  for (const Output& output : compilation.optimised.outputs()) drawer.add_output(output);

  const std::set distinct(drawer.drawing.arrows.begin(), drawer.drawing.arrows.end());
  drawer.drawing.arrows.assign(distinct.begin(), distinct.end());
  return std::move(drawer.drawing);
}

}  // namespace gw
