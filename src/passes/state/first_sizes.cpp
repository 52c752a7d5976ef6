#include "passes/state/first_sizes.h"

#include <algorithm>

#include "base/error.h"
#include "passes/state/growth.h"
#include "passes/state/keeping.h"

namespace gw::passes {
namespace {

bool can_equal(const Size& size, const Size& fixed) {
  const Size more = size - fixed;
  return more == 0 || !(more.is_constant() || (more.offset() >= 0 && provably_nonnegative(more)));
}

bool is_broadcast(const Size& size) {
  return size.as_atom() && size.as_atom()->kind == Size::Atom::Kind::Broadcast;
}

}  // namespace

FirstSizes::FirstSizes(const Graph& graph, const AxisNames& names, std::span<const Pair> pairs)
    : graph_(graph), names_(names) {
  for (size_t index = 0; index < graph.inputs().size(); ++index) {
    if (std::ranges::count(pairs, index, &Pair::input) > 0) continue;
    const Value input = graph.inputs()[index];
    for (int axis = 0; axis < input.rank(); ++axis) {
      collect_symbols(input.size(axis), fed_);
      if (const std::string* name = name_of(input, axis))
        fed_by_name_.emplace(*name, input.size(axis));
    }
  }
}

const std::string* FirstSizes::name_of(Value input, int axis) const {
  const auto found = names_.find(input.as<Input>()->name);
  const bool is_named =
      found != names_.end() && axis < std::ssize(found->second) && !found->second[axis].empty();
  return is_named ? &found->second[axis] : nullptr;
}

// Operators know better than names, so the output's size goes first.
std::optional<Size> FirstSizes::settled(Value past, int axis,
                                        const std::vector<Value>& results) const {
  const Size& own = past.size(axis);
  for (const Value result : results) {
    const Size& size = result.size(axis);
    Size alone = is_broadcast(size) ? substitute(size, {{*own.as_symbol(), 1}}) : size;
    if (follows_from(alone, fed_)) return alone;
  }
  const std::string* name = name_of(past, axis);
  if (name && fed_by_name_.contains(*name)) return fed_by_name_.at(*name);
  return std::nullopt;
}

void FirstSizes::find(const Pair& pair, State& state) const {
  const Value past = graph_.inputs()[pair.input];
  std::vector<Value> results = alternatives(graph_.outputs()[pair.output].value);
  const bool is_kept = state.update == State::Update::ReplaceUnlessEmpty;
  if (is_kept) std::erase_if(results, [](Value result) { return result.count() == 0; });

  bool has_batch = false;
  for (int axis = 0; axis < past.rank(); ++axis) {
    const Size& own = past.size(axis);
    for (const Value result : results) {
      if (!own.is_constant() || can_equal(result.size(axis), own)) continue;
      fail(
          "state: the output '{}' has the shape {}, so it can't be fed to the input '{}', which "
          "has {}",
          state.output, to_string(result.shape()), past.as<Input>()->name, to_string(past.shape()));
    }
    const auto builds_on_state = [&](Value result) {
      const Size& size = result.size(axis);
      return !size.as_symbol() && !is_broadcast(size) && !follows_from(size, fed_);
    };
    const bool is_open = !follows_from(own, fed_);
    if (is_open && !state.axis && !is_kept && std::ranges::any_of(results, builds_on_state))
      state.axis = axis;
    // What a branch fills later needs no zeros until then.
    const bool is_empty =
        axis == state.axis || (is_open && is_kept && !results.empty() && has_batch);
    state.first.push_back(is_empty  ? Size(0)
                          : is_open ? settled(past, axis, results).value_or(own)
                                    : own);
    has_batch = has_batch || !own.is_constant() || axis == 0;
  }
}

}  // namespace gw::passes
