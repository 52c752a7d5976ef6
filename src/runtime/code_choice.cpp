#include "runtime/code_choice.h"

#include <fmt/format.h>

#include "runtime/host.h"
#include "target/target.h"

namespace gw {

WeldFile for_this_machine(WeldFile file) {
  for (size_t next = 0; file.fallbacks && next < file.fallbacks->size() && obstacle_to(file);
       ++next) {
    const Fallback& fallback = (*file.fallbacks)[next];
    file.features = fallback.features;
    file.plan = fallback.plan;
    file.code = fallback.code;
  }
  return file;
}

std::optional<std::string> obstacle_to(const WeldFile& file) {
  constexpr std::string_view advice =
      "Compile the model again on this machine, or with a suitable --arch";
  if (file.machine != host_machine()) {
    return fmt::format("the code is for {}, but this machine is {}. {}", file.machine,
                       host_machine(), advice);
  }
  std::vector<std::string> missing;
  for (const std::string& feature : file.features) {
    const std::optional<bool> present = host_has_feature(feature);
    if (!present)
      return fmt::format("the code needs the CPU feature '{}', unknown to this graphweld", feature);
    if (!*present) missing.push_back(feature);
  }
  if (!missing.empty()) {
    return fmt::format("the code needs CPU features that this machine lacks: {}. {}",
                       fmt::join(missing, ", "), advice);
  }
  if (const std::optional<Target> most = most_allowed_target();
      most && !most->has_all(file.features)) {
    return fmt::format(
        "the code needs more than {}, which GRAPHWELD_MAX_ARCH allows. Compile the model again "
        "with a suitable --arch",
        most->name);
  }
  return std::nullopt;
}

}  // namespace gw
