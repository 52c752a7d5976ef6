// Which rows of an attention's softmax the graph replaces with zeros.
#pragma once

#include <cstdint>

namespace gw {

enum class ZeroRows : uint8_t {
  None,
  Masked,  // Those whose scores are all minus infinity.
  Nan,     // Those, and any other whose weights are NaN.
};

}  // namespace gw
