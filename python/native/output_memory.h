// The memory of large outputs. It starts on a cache line, as kernels prefer, and that of a dropped
// array serves a later one: the system would otherwise take it back, and fault in each page again.
#pragma once

#include <cstddef>

namespace gw::python {

// Only call these while holding the interpreter's lock. The memory also suits realloc and free.
void* allocate_output(size_t bytes);
void release_output(void* memory);

}  // namespace gw::python
