#include "fusion/placement.h"

namespace gw {

Placements place_values(const Graph& graph, const std::vector<Fate>& fates) {
  Placements placed;
  placed.homes.resize(fates.size());
  placed.destinations.resize(fates.size());
  const auto allocate = [&](Storage::Kind kind, Value value, size_t index = 0) {
    const auto* constant = kind == Storage::Kind::Constant ? value.as<Constant>() : nullptr;
    placed.storages.push_back({kind, value.dtype(), value.count(), static_cast<int>(index),
                               constant ? constant->tensor : Tensor()});
    return Placement{static_cast<int>(placed.storages.size()) - 1, 0,
                     row_major_strides(value.shape())};
  };

  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    placed.homes[graph.inputs()[i].id()] = allocate(Storage::Kind::Input, graph.inputs()[i], i);
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const Value value = graph.outputs()[i].value;
    placed.destinations[value.id()].push_back(allocate(Storage::Kind::Output, value, i));
  }

  // A concat has its place before its operands get theirs, so that concats nest.
  for (size_t id = fates.size(); id-- > 0;) {
    const Value value = graph.values()[id];
    if (fates[id] == Fate::Given && value.as<Constant>()) {
      placed.homes[id] = allocate(Storage::Kind::Constant, value);
    }
    if (fates[id] == Fate::Inlined || fates[id] == Fate::Given) continue;

    std::vector<Placement>& destinations = placed.destinations[id];
    if (destinations.empty()) destinations.push_back(allocate(Storage::Kind::Temporary, value));
    // A constant of one element stays a literal for its users.
    if (!value.as<Constant>()) placed.homes[id] = destinations.front();
    if (fates[id] != Fate::Slotted) continue;

    Placement slot = destinations.front();
    destinations.erase(destinations.begin());
    const int axis = value.as<Concat>()->axis;
    for (const Value operand : value.operands()) {
      placed.destinations[operand.id()].push_back(slot);
      slot.offset += operand.size(axis) * slot.strides[axis];
    }
  }
  return placed;
}

}  // namespace gw
