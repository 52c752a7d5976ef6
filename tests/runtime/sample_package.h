// A hand-written package: y = table[ids] + x and z = y + x, where table is {0, 10, 20}.
#pragma once

#include <algorithm>
#include <array>

#include "base/mapped_file.h"
#include "format/plan.h"
#include "runtime/host.h"

namespace gw {

inline Package sample_package() {
  const Size n = Size::symbol("n");
  const Plan plan{.inputs = {{"ids", DType::I64, {n}}, {"x", DType::F32, {n, 1}}},
                  .outputs = {{"y", DType::F32, {n, 1}}, {"z", DType::F32, {n, 1}}},
                  .metadata = {{"author", "tests"}},
                  .requirements = {{Requirement::Kind::AtMost, n, 100'000, "node 'limit'"}},
                  .buffers = {{Buffer::Kind::Input, 0},
                              {Buffer::Kind::Input, 1},
                              {Buffer::Kind::Weight, 0},
                              {Buffer::Kind::Temporary, 0, 4 * n},
                              {Buffer::Kind::Output, 0},
                              {Buffer::Kind::Output, 1}},
                  .launches = {{"look_up", {2, 0, 3}, {3}, n, 0, "k0", "pointwise", {"embed"}},
                               {"add", {3, 1, 4}, {}, n, 4, "k1", "pointwise", {"first"}, n},
                               {"add", {4, 1, 5}, {}, n, 4, "k2", "pointwise", {"second"}, n}}};
  const Weight table{12, [](std::span<std::byte> bytes) {
                       const std::array<float, 3> values{0, 10, 20};
                       std::ranges::copy(std::as_bytes(std::span(values)), bytes.begin());
                     }};
  const MappedFile code(SAMPLE_KERNELS);
  return {
      std::string(host_machine()), {}, plan, {code.bytes().begin(), code.bytes().end()}, {table}};
}

}  // namespace gw
