// How much of a compiled graph's file its weights take.
#pragma once

#include "tests/support/compiled.h"

namespace gw {

inline size_t weight_bytes(const Compiled& compiled) {
  size_t total = 0;
  for (const Weight& weight : compiled.package().weights) total += weight.bytes;
  return total;
}

}  // namespace gw
