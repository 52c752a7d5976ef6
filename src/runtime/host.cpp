#include "runtime/host.h"

#include <sched.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <map>

#include "base/checked.h"
#include "base/fork_gate.h"

namespace gw {
namespace {

using Features = std::map<std::string_view, bool>;

#ifdef __x86_64__
constexpr std::string_view machine = "x86_64";

// The builtin takes only a literal.
#define GW_FEATURE(name) {name, __builtin_cpu_supports(name) != 0}
Features detect_features() {
  const bool level_two = __builtin_cpu_supports("x86-64-v2") != 0;
  // clang-format off
  return {{"64bit", true}, {"cx8", true}, {"fxsr", true}, {"x87", true},
          {"crc32", level_two}, {"cx16", level_two}, {"sahf", level_two},
          GW_FEATURE("cmov"), GW_FEATURE("mmx"), GW_FEATURE("sse"), GW_FEATURE("sse2"),
          GW_FEATURE("sse3"), GW_FEATURE("ssse3"), GW_FEATURE("sse4.1"), GW_FEATURE("sse4.2"),
          GW_FEATURE("popcnt"), GW_FEATURE("avx"), GW_FEATURE("avx2"), GW_FEATURE("fma"),
          GW_FEATURE("f16c"), GW_FEATURE("bmi"), GW_FEATURE("bmi2"), GW_FEATURE("lzcnt"),
          GW_FEATURE("movbe"), GW_FEATURE("xsave"), GW_FEATURE("avxvnni"), GW_FEATURE("avx512f"),
          GW_FEATURE("avx512bw"), GW_FEATURE("avx512cd"), GW_FEATURE("avx512dq"),
          GW_FEATURE("avx512vl"), GW_FEATURE("avx512vbmi"), GW_FEATURE("avx512vnni"),
          GW_FEATURE("avx512bf16"), GW_FEATURE("avx512fp16")};
  // clang-format on
}
#undef GW_FEATURE
#else
constexpr std::string_view machine = "aarch64";

Features detect_features() {
  const auto has = [](int word, uint64_t bit) { return (getauxval(word) & bit) != 0; };
  return {{"fp-armv8", has(AT_HWCAP, HWCAP_FP)},      {"neon", has(AT_HWCAP, HWCAP_ASIMD)},
          {"fullfp16", has(AT_HWCAP, HWCAP_ASIMDHP)}, {"dotprod", has(AT_HWCAP, HWCAP_ASIMDDP)},
          {"i8mm", has(AT_HWCAP2, HWCAP2_I8MM)},      {"bf16", has(AT_HWCAP2, HWCAP2_BF16)}};
}
#endif

// Version 2 of cgroups keeps both numbers in one file, and version 1 has a file for each.
// No limit reads as "max" or as -1.
std::optional<int> quota_in(const std::filesystem::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(ceil_divide(quota, period));
}

}  // namespace

std::string_view host_machine() { return machine; }

std::optional<bool> host_has_feature(std::string_view feature) {
  const DelayForks initialising;
  static const Features features = detect_features();
  const auto found = features.find(feature);
  return found == features.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int> cgroup_core_limit(const std::filesystem::path& root) {
  std::optional<int> limit;
  const auto tighten = [&](const std::filesystem::path& group) {
    if (const auto quota = quota_in(group)) limit = std::min(limit.value_or(*quota), *quota);
  };
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    std::filesystem::path group = root / "sys/fs/cgroup" / controllers;
    tighten(group);
    for (const auto& folder : std::filesystem::path(path).relative_path()) tighten(group /= folder);
  }
  return limit;
}

int default_thread_count() {
  std::array<cpu_set_t, 8> allowed{};  // One set holds only 1,024 cores.
  sched_getaffinity(0, sizeof(allowed), allowed.data());
  const int cores = std::max(CPU_COUNT_S(sizeof(allowed), allowed.data()), 1);
  return std::min(cores, cgroup_core_limit().value_or(cores));
}

}  // namespace gw
