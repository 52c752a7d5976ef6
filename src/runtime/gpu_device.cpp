// A GPU as a device: one context's queue, in which nothing waits until the host needs a value.
#include <algorithm>
#include <utility>

#include "base/error.h"
#include "runtime/device.h"
#include "runtime/gpu/queue.h"
#include "runtime/gpu/resident.h"
#include "runtime/program.h"

namespace gw {
namespace {

class GpuDevice final : public Device {
 public:
  explicit GpuDevice(const gpu::Resident& resident)
      : resident_(resident), driver_(resident.device()), queue_(driver_) {}

  std::shared_ptr<void> allocate(size_t bytes) override {
    return driver_.allocate(std::max<size_t>(bytes, 1));  // Drivers refuse empty blocks.
  }
  Address weight(int number) const override { return resident_.weight(number); }
  Address on_device(const void* /*data*/, size_t bytes, DeviceMemory& spare) override {
    return spare.reserve(*this, bytes);
  }
  std::byte* on_host(Address /*address*/, size_t bytes, std::vector<std::byte>& spare) override {
    if (spare.size() < bytes) spare.resize(bytes);
    return spare.data();
  }
  Address absolute(Address address) const override {
    if (driver_.identity().api == gpu::Api::OpenCl) return address;
    return {nullptr, reinterpret_cast<int64_t>(address.block) + address.offset};
  }
  bool suits_kernels(Address address) const override {
    return absolute(address).offset % gpu_buffer_alignment == 0;
  }

  void upload(const void* from, Address to, size_t bytes) override {
    queue_.upload({static_cast<const std::byte*>(from), bytes}, to);
  }
  void download(Address from, void* to, size_t bytes) override {
    start_download(from, to, bytes);
    wait();
  }
  void start_download(Address from, void* to, size_t bytes) override {
    queue_.download(from, {static_cast<std::byte*>(to), bytes});
  }
  void copy(Address from, Address to, size_t bytes) override { queue_.copy(from, to, bytes); }
  void clear(Address at, size_t bytes) override { queue_.fill(at, bytes, 0); }

  std::unique_ptr<DeviceKernel> kernel(const Launch& launch) override {
    launches_.push_back(&launch);
    return std::make_unique<GpuKernel>(*this, launches_.size() - 1);
  }
  int scratch_threads() const override { return 0; }
  gpu::Queue* queue() override { return &queue_; }

  // What follows a failed kernel is garbage, which must not decide a size or a branch.
  void wait() override {
    if (!has_new_statuses_) return queue_.wait();
    queue_.download(device_statuses_.address(), std::as_writable_bytes(std::span(statuses_)));
    queue_.wait();
    for (size_t number = 0; number < statuses_.size(); ++number) {
      if (statuses_[number] != KernelStatus::Ok) fail_kernel(*launches_[number], statuses_[number]);
    }
    has_new_statuses_ = false;
  }
  // A kernel writes its status only if it fails, so a run that ended well leaves them all clear.
  void start_run() override {
    driver_.require_own_process();
    if (are_statuses_clear_) return;
    statuses_.resize(launches_.size());
    const size_t bytes = std::span(statuses_).size_bytes();
    clear(device_statuses_.reserve(*this, bytes), bytes);
    are_statuses_clear_ = true;
  }
  // After a failure too, nothing may go on using the caller's memory.
  void end_run() noexcept override {
    queue_.settle();
    if (std::exchange(has_new_statuses_, false)) are_statuses_clear_ = false;
  }

 private:
  class GpuKernel final : public DeviceKernel {
   public:
    GpuKernel(GpuDevice& device, size_t number)
        : device_(device),
          launch_(*device.launches_[number]),
          status_offset_(static_cast<int64_t>(number * sizeof(KernelStatus))),
          dispatch_{.kernel = device.resident_.kernel(launch_),
                    .buffers = std::vector<Address>(launch_.buffers.size() + 1),
                    .threads = launch_.threads,
                    .shared_bytes = launch_.shared_bytes,
                    .has_size_table = launch_.has_size_table} {}

    void prepare(const Bindings& bindings, Address /*scratch*/, int64_t /*stride*/) override {
      dispatch_.sizes = evaluate(launch_.sizes, bindings);
      dispatch_.workgroups = evaluate(launch_.tasks, bindings);
    }

    void launch(std::span<const Address> buffers) override {
      if (dispatch_.workgroups <= 0) return;
      for (size_t position = 0; position < launch_.buffers.size(); ++position) {
        dispatch_.buffers[position] = buffers[launch_.buffers[position]];
        ensure(device_.suits_kernels(dispatch_.buffers[position]),
               "a GPU's kernel is given a buffer that isn't aligned");
      }
      dispatch_.buffers.back() = device_.device_statuses_.address() + status_offset_;
      device_.has_new_statuses_ = true;
      device_.queue_.launch(dispatch_);
    }

   private:
    GpuDevice& device_;
    const Launch& launch_;
    int64_t status_offset_;
    gpu::Dispatch dispatch_;
  };

  const gpu::Resident& resident_;
  gpu::Device& driver_;
  std::vector<const Launch*> launches_;  // Of the plan and its bodies. Each has a status.
  std::vector<KernelStatus> statuses_;
  DeviceMemory device_statuses_;
  bool has_new_statuses_ = false;
  bool are_statuses_clear_ = false;
  gpu::Queue queue_;
};

}  // namespace

std::unique_ptr<Device> open_gpu(const Program& program) {
  return std::make_unique<GpuDevice>(*program.resident());
}

}  // namespace gw
