// What the libFuzzer targets share. An Error is a refusal. Anything else that stops one is a fault.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/error.h"
#include "fusion/fuse.h"
#include "graph/verify.h"
#include "passes/optimise.h"

namespace gw {

using Bytes = std::span<const std::byte>;

// Each target defines this.
void try_input(Bytes bytes);

// Takes a graph as far as its kernels, which shows whether its importer let through a bad one.
inline void try_graph(const Graph& graph) {
  verify_graph(graph);
  fuse(optimise(graph), {});
}

}  // namespace gw

// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers): libFuzzer's entry.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  gw::try_input(std::as_bytes(std::span(data, size)));
  return 0;
} catch (const gw::Error&) {
  return 0;
}
