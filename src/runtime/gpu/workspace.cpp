#include "runtime/gpu/workspace.h"

#include <algorithm>

#include "base/checked.h"

namespace gw::gpu {

Workspace::Workspace(const Resident& resident, const Plan& plan)
    : resident_(resident),
      device_(resident.device()),
      plan_(plan),
      queue_(device_.make_queue()),
      places_(plan.buffers.size()),
      bytes_(plan.buffers.size()),
      statuses_(plan.launches.size() + 1) {  // The spare one keeps every copy from being empty.
  for (const Launch& launch : plan.launches) kernels_.push_back(resident.kernel(launch));
}

void Workspace::plan(const ArenaLayout& layout, const Bindings& bindings) {
  constexpr auto line = static_cast<int64_t>(cache_line_bytes);
  int64_t top = layout.bytes;
  const auto take = [&](int64_t bytes) {
    return std::exchange(top, checked_add(top, checked_mul(ceil_divide(bytes, line), line)));
  };
  std::vector<int64_t> offsets = layout.offsets;
  for (size_t index = 0; index < plan_.buffers.size(); ++index) {
    const Buffer& buffer = plan_.buffers[index];
    bytes_[index] = evaluate(buffer.bytes, bindings);
    if (buffer.kind == Buffer::Kind::Input || buffer.kind == Buffer::Kind::Output)
      offsets[index] = take(bytes_[index]);
  }
  const int64_t statuses = take(std::ssize(std::as_bytes(std::span(statuses_))));

  if (top > arena_bytes_) {
    wait();  // A cancelled run may still be using the old arena.
    arena_bytes_ = 0;
    arena_.reset();
    arena_ = device_.allocate(top);
    arena_bytes_ = top;
  }
  for (size_t index = 0; index < plan_.buffers.size(); ++index) {
    const Buffer& buffer = plan_.buffers[index];
    places_[index] = buffer.kind == Buffer::Kind::Weight ? resident_.weight(buffer.index)
                                                         : Place{arena_.get(), offsets[index]};
  }
  statuses_place_ = {arena_.get(), statuses};
}

std::span<std::byte> Workspace::on_host(int buffer, std::span<void* const> host) const {
  return {static_cast<std::byte*>(host[buffer]), static_cast<size_t>(bytes_[buffer])};
}

void Workspace::start(std::span<void* const> host) {
  std::ranges::fill(statuses_, KernelStatus::Ok);
  device_.upload(queue_.get(), std::as_bytes(std::span(statuses_)), statuses_place_);
  for (int buffer = 0; buffer < plan_.buffers.size(); ++buffer) {
    if (plan_.buffers[buffer].kind == Buffer::Kind::Input && bytes_[buffer] > 0)
      device_.upload(queue_.get(), on_host(buffer, host), places_[buffer]);
  }
}

void Workspace::launch(size_t index, int64_t tasks, std::span<const int64_t> sizes) {
  if (tasks <= 0) return;
  const Launch& launch = plan_.launches[index];
  arguments_.clear();
  for (const int buffer : launch.buffers) arguments_.push_back(places_[buffer]);
  arguments_.push_back(statuses_place_);
  arguments_.back().offset += static_cast<int64_t>(index * sizeof(KernelStatus));
  device_.launch(queue_.get(), {kernels_[index], arguments_, sizes, tasks, launch.threads});
}

void Workspace::download(int buffer, std::span<void* const> host) {
  if (bytes_[buffer] > 0) device_.download(queue_.get(), places_[buffer], on_host(buffer, host));
}

void Workspace::mirror(size_t index, std::span<void* const> host) {
  for (const int buffer : plan_.launches[index].buffers) {
    const Buffer::Kind kind = plan_.buffers[buffer].kind;
    if (kind == Buffer::Kind::Temporary || kind == Buffer::Kind::Output) download(buffer, host);
  }
}

std::span<const KernelStatus> Workspace::finish(std::span<void* const> host) {
  device_.download(queue_.get(), statuses_place_, std::as_writable_bytes(std::span(statuses_)));
  for (int buffer = 0; buffer < plan_.buffers.size(); ++buffer) {
    if (plan_.buffers[buffer].kind == Buffer::Kind::Output) download(buffer, host);
  }
  return std::span(statuses_).first(plan_.launches.size());
}

}  // namespace gw::gpu
