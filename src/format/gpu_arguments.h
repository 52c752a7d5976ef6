// How a GPU's kernel gets its sizes, on which the code generator and the runtime have to agree.
#pragma once

#include <cstddef>

namespace gw {

// If they don't fit among its arguments, it reads them from one more buffer, before its status.
// `buffers` counts the status too.
constexpr bool reads_sizes_from_table(bool is_opencl, size_t buffers, size_t sizes) {
  const size_t most_bytes = is_opencl ? 1024 : 4096;  // What every device takes.
  return sizes > 2 && 16 * buffers + 8 * sizes > most_bytes;
}

}  // namespace gw
