#include "compiler/alternatives.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/overloaded.h"

namespace gw {
namespace {

std::vector<std::string> buffer_names(const KernelCode& code) {
  std::vector<std::string> names;
  for (const auto& buffer : code.buffers) {
    names.push_back(std::visit(Overloaded{[](int storage) { return fmt::format("#{}", storage); },
                                          [](const PackedWeight& weight) { return weight.key; }},
                               buffer));
  }
  return names;
}

// Nothing unless the two take the same memory.
std::optional<std::vector<int>> positions_among(const KernelCode& chosen, const KernelCode& other) {
  const std::vector<std::string> theirs = buffer_names(chosen);
  const std::vector<std::string> own = buffer_names(other);
  if (!std::ranges::is_permutation(own, theirs) || other.scratch_bytes != chosen.scratch_bytes)
    return std::nullopt;
  std::vector<int> positions;
  for (const std::string& name : own)
    positions.push_back(static_cast<int>(std::ranges::find(theirs, name) - theirs.begin()));
  return positions;
}

}  // namespace

Alternatives::Alternatives(const FusedGraph& fused, const ScheduleContext& context,
                           std::span<const KernelSchedule> chosen,
                           std::span<const KernelCode> codes, size_t count, bool flushes_weights,
                           const Progress& progress)
    : others_(codes.size()) {
  std::map<std::pair<std::string_view, std::string>, size_t> known;
  std::vector<std::vector<Candidate>> listed(codes.size());
  size_t most = 0;
  for (size_t i = 0; i < codes.size(); ++i) {
    const std::string words = describe(chosen[i]);
    const std::string sizes = to_string(codes[i].sizes) + to_string(codes[i].tasks);
    first_alike_.push_back(known.try_emplace({codes[i].mlir, words + sizes}, i).first->second);
    if (first_alike_[i] != i) continue;
    listed[i] = candidates(fused.kernels[i], context, weight_layouts(chosen[i]));
    std::erase_if(listed[i], [&](const Candidate& own) { return describe(own.schedule) == words; });
    most = std::max(most, std::min(count, listed[i].size()));
  }

  for (size_t rank = 0; rank < most; ++rank) {
    std::vector<KernelSchedule> schedules(codes.size());  // Those of no schedule get no code.
    for (size_t i = 0; i < codes.size(); ++i) {
      if (rank < listed[i].size()) schedules[i] = listed[i][rank].schedule;
    }
    std::vector<KernelCode> made =
        generate(fused, schedules, context.target, flushes_weights, progress);
    for (size_t i = 0; i < codes.size(); ++i) {
      KernelCode& code = made[i];
      const auto positions = code.mlir.empty() ? std::nullopt : positions_among(codes[i], code);
      if (!positions) continue;
      others_[i].push_back({std::move(code.mlir),
                            {"", *positions, code.sizes, code.tasks, code.threads,
                             code.shared_bytes, describe(schedules[i]), code.has_size_table}});
    }
  }
}

void Alternatives::add_to(Launch& launch, size_t kernel, Library& library) const {
  for (const auto& [mlir, form] : others_[first_alike_[kernel]]) {
    Alternative& other = launch.alternatives.emplace_back(form);
    other.function = library.add_function(
        fmt::format("{}_{}", launch.name, launch.alternatives.size()), mlir, other.threads);
    for (int& buffer : other.buffers) buffer = launch.buffers[buffer];
  }
}

}  // namespace gw
