#include "runtime/gpu/resident.h"

#include <algorithm>

#include "base/error.h"
#include "format/modules.h"

namespace gw::gpu {
namespace {

// OpenCL limits the size of one block, and every API makes many small ones slow.
constexpr ptrdiff_t most_block_bytes = ptrdiff_t{128} << 20;

Device& device_for(const WeldFile& file) {
  if (file.machine == "cuda") return cuda_device();
  if (file.machine == "hip") return hip_device();
  return opencl_device(std::ranges::count(file.features, "subgroup64") > 0 ? 64 : 32);
}

}  // namespace

bool is_gpu(std::string_view machine) {
  return machine == "cuda" || machine == "hip" || machine == "opencl";
}

Resident::Resident(const WeldFile& file) : device_(device_for(file)) {
  load_kernels(file);
  upload_weights(file);
}

void Resident::load_kernels(const WeldFile& file) {
  const Modules modules = decode_modules(file.code);
  for_each_launch(file.plan, [&](const Launch& launch) {
    if (launch.call) return;
    const auto module = modules.find(launch.function);
    if (module == modules.end() || launch.threads <= 0)
      fail("the GPU code has no kernel for '{}'", launch.name);
    Handle& kernel = kernels_[launch.function];
    if (!kernel) kernel = device_.load_kernel(launch.function, module->second, launch.threads);
  });
}

// Weights that are neighbours in the file share a block.
void Resident::upload_weights(const WeldFile& file) {
  const Handle queue = device_.make_queue();
  for (auto first = file.weights.begin(); first != file.weights.end();) {
    const auto reach = [start = first->data()](std::span<const std::byte> weight) {
      return weight.data() + weight.size() - start;
    };
    const auto end = std::find_if(first + 1, file.weights.end(),
                                  [&](auto weight) { return reach(weight) > most_block_bytes; });
    const std::span bytes(first->data(), reach(end[-1]));
    void* block = blocks_.emplace_back(device_.allocate(std::max<size_t>(bytes.size(), 1))).get();
    if (!bytes.empty()) device_.upload(queue.get(), bytes, {block, 0});
    for (; first != end; ++first) weights_.push_back({block, first->data() - bytes.data()});
  }
}

}  // namespace gw::gpu
