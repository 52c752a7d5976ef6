// What one context has on a GPU: a queue, and an arena that also holds the inputs and outputs.
#pragma once

#include <span>
#include <vector>

#include "runtime/arena.h"
#include "runtime/gpu/resident.h"

namespace gw::gpu {

// `host` is the address of each of the plan's buffers in the host's memory.
class Workspace {
 public:
  Workspace(const Resident& resident, const Plan& plan);

  // Places the buffers for new sizes. The arena only grows.
  void plan(const ArenaLayout& layout, const Bindings& bindings);

  void start(std::span<void* const> host);
  // Only queues it.
  void launch(size_t index, int64_t tasks, std::span<const int64_t> sizes);
  void wait() const { device_.wait(queue_.get()); }
  // Copies what a launch may have written to the host, for an observer.
  void mirror(size_t index, std::span<void* const> host);
  // Waits for the run, fetches its outputs, and gives the status of each launch.
  std::span<const KernelStatus> finish(std::span<void* const> host);

 private:
  std::span<std::byte> on_host(int buffer, std::span<void* const> host) const;
  void download(int buffer, std::span<void* const> host);

  const Resident& resident_;
  Device& device_;
  const Plan& plan_;
  Handle queue_;
  Handle arena_;
  int64_t arena_bytes_ = 0;
  std::vector<void*> kernels_;  // For each launch.
  std::vector<Place> places_;   // For each buffer.
  std::vector<int64_t> bytes_;
  Place statuses_place_;
  std::vector<KernelStatus> statuses_;
  std::vector<Place> arguments_;
};

}  // namespace gw::gpu
