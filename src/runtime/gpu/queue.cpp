#include "runtime/gpu/queue.h"

#include <cstdlib>

#include "base/error.h"

namespace gw::gpu {
namespace {

// Fewer are launched as quickly as a graph is.
constexpr size_t least_kernels_in_graph = 3;
constexpr size_t most_stretches = 1024;
// Copying more on the host would take longer than a wait.
constexpr size_t most_staged_bytes = size_t{64} << 10;
// ROCm takes new memory for a node's arguments at each update, and frees it only with the graph.
constexpr int64_t most_updates_on_hip = 8192;

std::string_view setting_of_graphs() {
  const char* setting = std::getenv("GRAPHWELD_GPU_GRAPHS");
  return setting ? setting : "";
}

}  // namespace

Queue::Queue(Device& device)
    : device_(device),
      own_(device.make_queue()),
      handle_(own_.get()),
      uses_graphs_(setting_of_graphs() != "0"),
      requires_graphs_(setting_of_graphs() == "1") {}

Queue::~Queue() { settle(); }

void Queue::use(void* callers) {
  if (!callers && device_.identity().api == Api::OpenCl) fail("OpenCL has no default queue");
  wait();
  handle_ = callers;
}

void Queue::launch(const Dispatch& dispatch) {
  if (dispatch.workgroups <= 0) return;
  std::optional<Address> table;
  if (dispatch.has_size_table) table = table_of(dispatch.sizes);
  if (held_count_ == held_.size()) held_.emplace_back();
  Dispatch& held = held_[held_count_] = dispatch;
  if (table) {
    held.buffers.insert(held.buffers.end() - 1, *table);
    held.sizes.clear();
  }
  ++held_count_;
}

// One table serves all launches, as an upload follows those that read the sizes before.
Address Queue::table_of(const std::vector<int64_t>& sizes) {
  if (sizes != in_table_) {
    in_table_.clear();
    const auto bytes = std::as_bytes(std::span(sizes));
    if (sizes.size() > table_capacity_) {
      wait();
      table_ = device_.allocate(bytes.size());
      table_capacity_ = sizes.size();
    }
    upload(bytes, {table_.get(), 0});
    in_table_ = sizes;
  }
  return {table_.get(), 0};
}

void Queue::copy(Address from, Address to, size_t bytes) {
  if (bytes == 0 || from == to) return;
  flush();
  device_.copy(handle_, from, to, bytes);
}

void Queue::fill(Address at, size_t bytes, uint8_t value) {
  if (bytes == 0) return;
  flush();
  device_.fill(handle_, at, bytes, value);
}

void Queue::upload(std::span<const std::byte> from, Address to) {
  if (from.empty()) return;
  flush();
  const bool is_staged = from.size() <= most_staged_bytes;
  device_.upload(handle_, is_staged ? staged_.emplace_back(from.begin(), from.end()) : from, to);
  if (!is_staged) wait();
}

void Queue::download(Address from, std::span<std::byte> to) {
  if (to.empty()) return;
  flush();
  device_.download(handle_, from, to);
}

void Queue::wait() {
  if (!is_busy_ && held_count_ == 0) return;
  flush();
  wait_for_queued();
  is_busy_ = false;
  staged_.clear();
}

void Queue::settle() noexcept {
  // If a held kernel fails to launch, the second wait is for those before it.
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      return wait();
    } catch (const std::exception&) {
      held_count_ = 0;
    }
  }
}

void Queue::wait_for_queued() {
  device_.wait(handle_);
  ++waits_;
}

void Queue::flush() {
  is_busy_ = true;
  const auto dispatches = std::span(held_).first(std::exchange(held_count_, 0));
  if (dispatches.empty()) return;
  Graph* graph = graph_for(dispatches);
  graph ? graph->launch(handle_) : device_.launch(handle_, dispatches);
}

Graph* Queue::graph_for(std::span<const Dispatch> dispatches) {
  if (!uses_graphs_ || dispatches.size() < least_kernels_in_graph) return nullptr;
  key_.clear();
  for (const Dispatch& dispatch : dispatches)
    key_.emplace_back(dispatch.kernel, dispatch.buffers.back().offset);
  if (stretches_.size() >= most_stretches && !stretches_.contains(key_)) return nullptr;
  Stretch& stretch = stretches_[key_];

  // Updating a node costs about what launching its kernel does. So a graph pays only while most
  // kernels come as they did the time before, which a decoder's do although its length grows.
  stretch.latest.resize(dispatches.size());
  size_t changes = 0;
  for (size_t i = 0; i < dispatches.size(); ++i) {
    if (stretch.latest[i] == dispatches[i]) continue;
    stretch.latest[i] = dispatches[i];
    ++changes;
  }
  if (2 * changes > dispatches.size()) return nullptr;

  try {
    bring_up_to_date(stretch);
  } catch (const Error& error) {
    if (requires_graphs_)
      fail("a graph was refused, which GRAPHWELD_GPU_GRAPHS=1 makes an error: {}", error.what());
    // Graphs only save time. If a kernel is at fault, its own launch will say so.
    uses_graphs_ = false;
    return nullptr;
  }
  stretch.launched_before_wait = waits_;
  return stretch.graph.get();
}

void Queue::bring_up_to_date(Stretch& stretch) {
  const auto await_graph = [&] {
    if (stretch.launched_before_wait == waits_) wait_for_queued();
  };
  if (stretch.updates >= most_updates_on_hip && device_.identity().api == Api::Hip) {
    await_graph();
    stretch.graph.reset();
  }
  if (!stretch.graph) {
    stretch.in_graph = stretch.latest;
    stretch.updates = 0;
    stretch.graph = device_.make_graph(stretch.latest);
  }
  for (size_t i = 0; i < stretch.latest.size(); ++i) {
    if (stretch.in_graph[i] == stretch.latest[i]) continue;
    await_graph();
    stretch.graph->update(i, stretch.latest[i]);
    stretch.in_graph[i] = stretch.latest[i];
    ++stretch.updates;
  }
}

}  // namespace gw::gpu
