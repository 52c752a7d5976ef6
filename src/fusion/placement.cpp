#include "fusion/placement.h"

#include <algorithm>
#include <set>

#include "graph/builder.h"

namespace gw {
namespace {

class Placer {
 public:
  explicit Placer(const Graph& graph) {
    placed.locations.resize(graph.values().size());
    placed.destinations.resize(graph.values().size());
    for (size_t i = 0; i < graph.inputs().size(); ++i) {
      const Value input = graph.inputs()[i];
      placed.locations[input.id()] = allocate(Storage::Kind::Input, input.type(), i);
      placed.dense[input] = placed.locations[input.id()]->storage;
    }
    for (size_t i = 0; i < graph.outputs().size(); ++i) {
      const Value value = graph.outputs()[i].value;
      placed.destinations[value.id()].push_back(allocate(Storage::Kind::Output, value.type(), i));
      if (!value.as<Input>() && !value.as<Constant>())
        placed.dense.try_emplace(value, placed.destinations[value.id()][0].storage);
    }
  }

  // Takes the values in reverse order: a concat has its place before its operands, so concats nest.
  void place(Value value, Materialisation how) {
    if (is_call(value)) call_operands_.insert(value.operands().begin(), value.operands().end());
    if (const auto* constant = value.as<Constant>()) return place_constant(value, *constant, how);
    if (const Control* control = control_of(value.op())) return place_parts(value, *control);
    if (how == Materialisation::Inlined || how == Materialisation::Given) return;

    std::vector<Placement>& destinations = placed.destinations[value.id()];
    const bool needs_dense = how == Materialisation::Whole || call_operands_.contains(value);
    if (destinations.empty() || (needs_dense && !placed.dense.contains(value))) {
      destinations.insert(destinations.begin(), allocate(Storage::Kind::Temporary, value.type()));
      placed.dense[value] = destinations.front().storage;
    }
    placed.locations[value.id()] = destinations.front();
    // These are written in one place, and plain loops copy them to any others.
    if (how == Materialisation::Slotted || how == Materialisation::Whole)
      destinations.erase(destinations.begin());
    if (how == Materialisation::Slotted && value.as<Concat>()) place_slots(value);
    if (how == Materialisation::Slotted && !value.as<Concat>()) place_through(value);
  }

  Placements placed;

 private:
  Placement allocate(Storage::Kind kind, const Type& type, size_t index = 0) {
    placed.storages.push_back({kind, type.dtype, product(type.shape), static_cast<int>(index)});
    return {static_cast<int>(placed.storages.size()) - 1, 0, row_major_strides(type.shape)};
  }

  // A constant of one element is a literal for the kernels that use it.
  void place_constant(Value value, const Constant& constant, Materialisation how) {
    if (how != Materialisation::Given && !call_operands_.contains(value)) return;
    const Placement place = allocate(Storage::Kind::Constant, value.type());
    placed.storages.back().constant = constant.tensor;
    placed.dense[value] = place.storage;
    if (how == Materialisation::Given) placed.locations[value.id()] = place;
  }

  void place_parts(Value value, const Control& control) {
    std::vector<int>& parts = placed.parts[value];
    parts.assign(control.results.size(), -1);
    for (const auto& [part, storage] : placed.dense) {
      if (part.as<Part>() && part.operand(0) == value) parts[part.as<Part>()->index] = storage;
    }
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i] < 0) parts[i] = allocate(Storage::Kind::Temporary, control.results[i]).storage;
    }
  }

  void place_slots(Value concat) {
    const Shape starts = operand_starts(concat);
    for (size_t i = 0; i < starts.size(); ++i) {
      Placement slot = *placed.locations[concat.id()];
      slot.offset += starts[i] * slot.strides[concat.as<Concat>()->axis];
      placed.destinations[concat.operand(i).id()].push_back(std::move(slot));
    }
  }

  // Has the operand of a transpose or a reshape written into the view's place.
  void place_through(Value view) {
    const Placement& place = *placed.locations[view.id()];
    Shape strides = row_major_strides(view.operand(0).shape());
    if (const auto* transpose = view.as<Transpose>()) {
      for (int axis = 0; axis < view.rank(); ++axis)
        strides[transpose->perm[axis]] = place.strides[axis];
    }
    if (view.operand(0).as<Scatter>()) placed.dense[view.operand(0)] = place.storage;
    placed.destinations[view.operand(0).id()].push_back({place.storage, place.offset, strides});
  }

  std::set<Value> call_operands_;
};

}  // namespace

Placements place_values(const Graph& graph, const std::vector<Materialisation>& materialised) {
  Placer placer(graph);
  for (size_t id = materialised.size(); id-- > 0;)
    placer.place(graph.values()[id], materialised[id]);
  return std::move(placer.placed);
}

}  // namespace gw
