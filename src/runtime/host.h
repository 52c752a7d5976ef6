// What the machine that we are running on offers.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace gw {

// "x86_64" or "aarch64".
std::string_view host_machine();

// By LLVM's name. Nothing for a feature that this runtime can't test for.
std::optional<bool> host_has_feature(std::string_view feature);

// The cores that this process may use, by its affinity and its cgroup's quota.
int default_thread_count();

// The tightest CPU quota on this process, rounded up to whole cores. `root` holds proc and sys.
std::optional<int> cgroup_core_limit(const std::filesystem::path& root = "/");

}  // namespace gw
