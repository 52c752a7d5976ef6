// A driver's queue that holds kernels back until something else has to follow them. Such a stretch
// of kernels is replayed as one graph when it comes again.
#pragma once

#include <deque>
#include <map>
#include <utility>

#include "runtime/gpu/device.h"

namespace gw::gpu {

// Operations take effect in order. Those on no bytes do nothing.
class Queue {
 public:
  explicit Queue(Device& device);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  Device& device() const { return device_; }
  // The driver's own name for it.
  void* handle() const { return handle_; }
  // From here on the work goes to a queue of the caller's, which must outlast that work.
  void use(void* callers);

  void launch(const Dispatch& dispatch);
  void copy(Address from, Address to, size_t bytes);
  void fill(Address at, size_t bytes, uint8_t value);
  // The host's memory is free again on return.
  void upload(std::span<const std::byte> from, Address to);
  // The host's memory is written by the end of the next wait.
  void download(Address from, std::span<std::byte> to);
  // It costs nothing if nothing was queued since the last one.
  void wait();
  // Waits, whatever fails.
  void settle() noexcept;

 private:
  // Each launch of a plan has a status of its own, which tells apart layers with equal kernels.
  using Key = std::vector<std::pair<void*, int64_t>>;
  struct Stretch {
    std::vector<Dispatch> latest;
    std::unique_ptr<Graph> graph;
    std::vector<Dispatch> in_graph;
    int64_t updates = 0;  // Since the graph was made.
    int64_t launched_before_wait = -1;
  };

  // Memory that holds the sizes for the next launch.
  Address table_of(const std::vector<int64_t>& sizes);
  // Call this before anything is queued.
  void flush();
  // Null if the kernels are better launched one by one.
  Graph* graph_for(std::span<const Dispatch> dispatches);
  void bring_up_to_date(Stretch& stretch);
  void wait_for_queued();

  Device& device_;
  Handle own_;
  void* handle_;
  bool is_busy_ = false;
  int64_t waits_ = 0;
  std::vector<Dispatch> held_;  // Those beyond the count keep their memory for later ones.
  size_t held_count_ = 0;
  std::deque<std::vector<std::byte>> staged_;  // What uploads are still reading.
  Handle table_;
  size_t table_capacity_ = 0;
  std::vector<int64_t> in_table_;
  bool uses_graphs_;
  bool requires_graphs_;
  Key key_;
  std::map<Key, Stretch> stretches_;
};

}  // namespace gw::gpu
