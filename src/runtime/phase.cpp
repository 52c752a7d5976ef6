#include "runtime/phase.h"

#include <algorithm>
#include <map>

namespace gw {

std::vector<Phase> phases_of(const Plan& plan) {
  std::vector<Phase> phases(1);
  std::map<std::string, size_t> phase_of_size;
  for (const Launch& launch : plan.launches) {
    const size_t next = ++phases.back().end_launch;
    if (!launch.call || launch.call->defines.empty()) continue;
    for (const std::string& symbol : launch.call->defines) phase_of_size[symbol] = phases.size();
    phases.push_back({launch.call->defines, next, next});
  }

  const auto phase_for = [&](const Shape& sizes) -> Phase& {
    size_t latest = 0;
    for (const Size& size : sizes) {
      for_each_atom(size, [&](const Size::Atom& atom) {
        const auto found = phase_of_size.find(atom.name);
        if (found != phase_of_size.end()) latest = std::max(latest, found->second);
      });
    }
    return phases[latest];
  };
  for (const Size::Factor& atom : derived_in(sizes_in(plan)))
    phase_for({atom->derivation->formula}).derived_sizes.push_back(atom);
  for (const Requirement& requirement : plan.requirements) {
    phase_for({requirement.lhs, requirement.rhs}).requirements.push_back(&requirement);
  }
  for (int index = 0; index < plan.buffers.size(); ++index) {
    const Buffer& buffer = plan.buffers[index];
    if (buffer.kind == Buffer::Kind::Temporary)
      phase_for({buffer.bytes}).temporaries.push_back(index);
  }
  for (size_t index = 0; index < plan.outputs.size(); ++index)
    phase_for(plan.outputs[index].shape).outputs.push_back(index);
  return phases;
}

void enter(const Phase& phase, Bindings& bindings) {
  for (const Size::Factor& atom : phase.derived_sizes)
    bindings[atom->name] = evaluate(atom->derivation->formula, bindings);
  for (const Requirement* requirement : phase.requirements) check(*requirement, bindings);
}

}  // namespace gw
