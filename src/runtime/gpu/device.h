// What the runtime needs of a GPU's driver. Every failure is an Error that names the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/device.h"

namespace gw::gpu {

// An object of the driver's, which is released with the last copy.
using Handle = std::shared_ptr<void>;

struct KernelImage {
  std::string name;
  const std::string* image;
  std::string arch;
  int threads;
  int64_t shared_bytes;
};

struct Dispatch {
  void* kernel = nullptr;
  std::vector<Address> buffers;  // The last is the status.
  std::vector<int64_t> sizes;
  int64_t workgroups = 0;
  int threads = 0;
  int64_t shared_bytes = 0;
  bool has_size_table = false;  // The queue makes it, so a device never sees the sizes.

  bool operator==(const Dispatch&) const = default;
};

// Kernels that one call queues, to run one after the other.
class Graph {
 public:
  virtual ~Graph() = default;
  // The kernel must stay the same, and the graph must not be running.
  virtual void update(size_t position, const Dispatch& dispatch) = 0;
  virtual void launch(void* queue) = 0;
};

// By DLPack's numbers.
enum class Api : uint8_t { Cuda = 2, OpenCl = 4, Hip = 10 };

struct Identity {
  Api api;
  int number;
  std::string name;
};

// Any number of threads may share one, each with a queue of its own. A queue runs in order.
class Device {
 public:
  explicit Device(Identity identity) : identity_(std::move(identity)) {}
  virtual ~Device() = default;
  const Identity& identity() const { return identity_; }

  // Throws Error in a process that has only inherited the driver, by a fork.
  virtual void require_own_process() const = 0;
  // Throws Error if the driver knows that a caller's memory isn't this device's.
  virtual void check_memory(Address address, size_t bytes) const = 0;

  virtual Handle allocate(size_t bytes) = 0;
  virtual Handle load_kernel(const KernelImage& kernel) = 0;
  virtual Handle make_queue() = 0;
  virtual std::unique_ptr<Graph> make_graph(std::span<const Dispatch> dispatches) = 0;

  // These may return at once, so the host's memory has to last until the next wait.
  virtual void launch(void* queue, std::span<const Dispatch> dispatches) = 0;
  virtual void copy(void* queue, Address from, Address to, size_t bytes) = 0;
  virtual void fill(void* queue, Address at, size_t bytes, uint8_t value) = 0;
  virtual void upload(void* queue, std::span<const std::byte> from, Address to) = 0;
  virtual void download(void* queue, Address from, std::span<std::byte> to) = 0;

  virtual void wait(void* queue) = 0;
  // For the queues of other libraries too, where the API can.
  virtual void wait_for_all() = 0;

 private:
  Identity identity_;
};

// Each loads its driver, and opens the device of that number, or else the first that can run the
// kernels. It lasts as long as the process.
Device& cuda_or_hip_device(Api api, std::span<const KernelImage> kernels,
                           std::optional<int> number);
Device& opencl_device(std::span<const KernelImage> kernels, std::optional<int> number);

// One of a driver's devices, before it is opened.
struct Offer {
  std::string name;
  std::optional<std::string> obstacle;  // Such as "it lacks cl_khr_fp64".
};
// Throws an Error that says what is wrong with each, if none will do.
int choose_device(std::string_view api, std::span<const Offer> offers, std::optional<int> number);

}  // namespace gw::gpu
