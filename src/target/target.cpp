#include "target/target.h"

#include <fmt/format.h>
#include <sys/auxv.h>

#include "base/error.h"

namespace gw {
namespace {

std::vector<Target> known_targets() {
  const auto with = [](std::vector<std::string> features, std::vector<std::string> more) {
    features.insert(features.end(), more.begin(), more.end());
    return features;
  };
  const std::vector<std::string> v2{"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"};
  const auto v3 = with(v2, {"avx", "avx2", "fma", "f16c", "bmi", "bmi2"});
  const auto v4 = with(v3, {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"});
  return {
      {"x86-64", "x86_64", "x86-64", {}, 16, 16},
      {"x86-64-v2", "x86_64", "x86-64", v2, 16, 16},
      {"x86-64-v3", "x86_64", "x86-64", v3, 32, 16},
      {"x86-64-v3-vnni", "x86_64", "x86-64", with(v3, {"avxvnni"}), 32, 16},
      {"x86-64-v4", "x86_64", "x86-64", v4, 64, 32},
      {"x86-64-v4-vnni", "x86_64", "x86-64", with(v4, {"avx512vnni"}), 64, 32},
      {"armv8-a", "aarch64", "generic", {"neon"}, 16, 32},
      {"armv8-a-dotprod", "aarch64", "generic", {"neon", "dotprod"}, 16, 32},
  };
}

std::string_view native_name() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("x86-64-v4")) {
    return __builtin_cpu_supports("avx512vnni") ? "x86-64-v4-vnni" : "x86-64-v4";
  }
  if (__builtin_cpu_supports("x86-64-v3")) {
    return __builtin_cpu_supports("avxvnni") ? "x86-64-v3-vnni" : "x86-64-v3";
  }
  return __builtin_cpu_supports("x86-64-v2") ? "x86-64-v2" : "x86-64";
#else
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? "armv8-a-dotprod" : "armv8-a";
#endif
}

}  // namespace

Target find_target(std::string_view arch) {
  const bool native = arch == "native";
  std::vector<std::string> names{"native"};
  for (Target& target : known_targets()) {
    target.tune_for_host = native;
    if (target.name == (native ? native_name() : arch)) return target;
    names.push_back(target.name);
  }
  fail("unknown architecture '{}': expected one of {}", arch, fmt::join(names, ", "));
}

}  // namespace gw
