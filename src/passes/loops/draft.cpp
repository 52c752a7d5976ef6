#include "passes/loops/draft.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "graph/builder.h"

namespace gw::passes {
namespace {

// A larger limit only says that there is none, and would make sizes overflow.
constexpr int64_t most_fixed_trips = int64_t{1} << 24;

bool is_true(Value flag) {
  const std::optional<Tensor> fixed = splat_of(flag);
  return fixed && fixed->integer_at(0) != 0;
}

std::vector<Value> definers_in(const Graph& graph) {
  std::vector<Value> found;
  for (const Value value : graph.values()) {
    if (!symbols_defined_by(value.op()).empty()) found.push_back(value);
  }
  return found;
}

}  // namespace

LoopDraft::LoopDraft(const Loop& loop, const std::vector<Value>& operands, Sources sources,
                     std::vector<Receiver> receivers, std::set<std::string>& size_names)
    : most_trips_(operands[0]),
      starts_(operands[1]),
      sources_(std::move(sources)),
      defines_(loop.defines),
      size_names_(size_names) {
  const Graph& source = *loop.bodies[0];
  trip = source.inputs()[0];
  go_on = source.outputs()[0].value;
  for (size_t i = 0; i < loop.results.size(); ++i) {
    const Value given = source.outputs()[1 + i].value;
    if (i < loop.carried) {
      carried.push_back({operands[2 + i], source.inputs()[1 + i], given, loop.results[i],
                         std::move(receivers[i])});
    } else {
      const bool is_joined = i + loop.joined >= loop.results.size();
      stacked.push_back({given, loop.results[i], std::move(receivers[i]), is_joined});
    }
  }
  for (size_t i = 2 + carried.size(); i < operands.size(); ++i)
    captured.push_back({operands[i], source.inputs()[i - 1]});
  rebuild(source);
}

std::optional<Size> LoopDraft::most_trips() const {
  if (const auto* size = most_trips_.as<SizeOf>()) return size->size;
  const std::optional<Tensor> fixed = splat_of(most_trips_);
  if (!fixed || fixed->integer_at(0) > most_fixed_trips) return std::nullopt;
  return Size(std::max<int64_t>(fixed->integer_at(0), 0));
}

bool LoopDraft::is_sure_to_start() const {
  const std::optional<Size> most = most_trips();
  return is_true(starts_) && most && provably_at_most(1, *most);
}

Size LoopDraft::trips_made() {
  if (!stacked.empty() && !stacked[0].is_joined) return stacked[0].result.shape[0];
  const std::optional<Size> most = most_trips();
  if (most && is_true(starts_) && is_true(go_on)) return max(*most, 0);
  std::string name = sources_.empty() ? "trips" : sources_.front() + "_trips";
  while (!size_names_.insert(name).second) name += '_';
  return Size::symbol(defines_.emplace_back(name));
}

bool LoopDraft::has_own_size(const Type& result) const {
  return std::ranges::any_of(defines_, [&](const std::string& name) {
    return std::ranges::count(result.shape, Size::symbol(name)) > 0;
  });
}

std::vector<Value> LoopDraft::definers() const { return definers_in(body_); }

Value LoopDraft::capture(Value value) {
  body_.set_sources(sources_);
  captured.push_back({value, body_.add(Input{"captured", value.type()})});
  return captured.back().argument;
}

void LoopDraft::rebuild(const Graph& source) {
  Graph fresh;
  for (const Requirement& requirement : source.requirements()) fresh.require(requirement);
  Copier copy(fresh, substitutes_);

  std::vector<Value*> arguments{&trip};
  std::vector<Value*> results{&go_on};
  for (Carried& each : carried) {
    arguments.push_back(&each.argument);
    results.push_back(&each.next);
  }
  for (Captured& each : captured) arguments.push_back(&each.argument);
  for (Stacked& each : stacked) results.push_back(&each.row);

  for (Value* argument : arguments) {
    fresh.set_sources(argument->sources());
    const Value added =
        fresh.add(Input{fmt::format("argument{}", fresh.inputs().size()), argument->type()});
    copy.set(std::exchange(*argument, added), added);
  }
  std::vector<Value> needed = definers_in(source);
  for (const Value* result : results) needed.push_back(*result);
  // In their order, so that each size is still defined before it is used.
  for (const Value value : with_ancestors(needed, substitutes_)) copy(value);
  for (Value* result : results) {
    *result = copy(*result);
    fresh.add_output(fmt::format("result{}", fresh.outputs().size()), *result);
  }
  substitutes_.clear();
  body_ = std::move(fresh);
}

Value LoopDraft::add_to_outer(const std::function<void(Control&)>& finish) && {
  Loop loop;
  loop.carried = static_cast<int>(carried.size());
  loop.defines = defines_;
  std::vector<Value> operands{most_trips_, starts_};
  std::vector<Receiver> receivers;
  for (const Carried& each : carried) {
    operands.push_back(each.first);
    loop.results.push_back(each.result);
    receivers.push_back(each.receive);
  }
  for (const Captured& each : captured) operands.push_back(each.outer);
  for (const Stacked& each : stacked) {
    loop.joined += each.is_joined ? 1 : 0;
    loop.results.push_back(each.result);
    receivers.push_back(each.receive);
  }
  loop.bodies = {std::make_shared<const Graph>(std::move(body_))};
  finish(loop);

  outer().set_sources(sources_);
  const Value whole = outer().add(std::move(loop), std::move(operands));
  for (int index = 0; index < std::ssize(receivers); ++index) {
    outer().set_sources(sources_);
    if (receivers[index]) receivers[index](part(whole, index));
  }
  return whole;
}

}  // namespace gw::passes
