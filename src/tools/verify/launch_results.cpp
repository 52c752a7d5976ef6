#include "tools/verify/launch_results.h"

#include "tools/arrays/strided.h"

namespace gw {
namespace {

std::byte* start_of(const LaunchResult& result, const LaunchEvent& event,
                    const Bindings& bindings) {
  return static_cast<std::byte*>(event.buffers[result.buffer]) +
         evaluate(result.offset, bindings) * byte_width(result.value.dtype());
}

}  // namespace

Tensor read_result(const LaunchResult& result, const LaunchEvent& event, const Bindings& bindings) {
  return copy_strided(result.value.dtype(), evaluate(result.value.shape(), bindings),
                      start_of(result, event, bindings), evaluate(result.strides, bindings));
}

void overwrite_result(const LaunchResult& result, const LaunchEvent& event,
                      const Bindings& bindings, const Tensor& elements) {
  write_strided(elements, start_of(result, event, bindings), evaluate(result.strides, bindings));
}

}  // namespace gw
