// Tries schedules of one launch in the middle of a run, on the values that the run has for it.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/tensor.h"
#include "runtime/gpu/block.h"
#include "runtime/gpu/queue.h"

namespace gw {

class KernelBench {
 public:
  // The addresses of a launch's weights, by the launch's own numbers for those buffers.
  using Weights = std::map<int, Address>;

  // `buffers` has the address of each of the plan's. Timing goes round `weights`, which are those
  // of all like launches, so that a cache holds no more of them than it will in use.
  KernelBench(gpu::Device& device, const Plan& plan, const Launch& launch,
              std::span<const Address> buffers, const Bindings& bindings,
              std::vector<Weights> weights);

  // The seconds of one launch. The first schedule that is timed decides how many are averaged.
  double time(void* kernel, const Alternative& schedule);
  // Keeps the results that `disagreement` compares with.
  void expect_as(void* kernel, const Alternative& schedule);
  bool has_expectation() const { return status_.has_value(); }
  std::optional<std::string> disagreement(void* kernel, const Alternative& schedule);
  // Gives the buffers back as they were found.
  void restore();
  // After a failure: whether the device still works. A fault in a kernel ends that for good.
  bool has_survived();

 private:
  // A buffer that the launch may write.
  struct Written {
    Address address;
    DType dtype;
    size_t bytes;
    std::unique_ptr<gpu::Block> before;  // Null if nothing had written it yet.
    Tensor wanted;
  };

  gpu::Dispatch dispatch_for(void* kernel, const Alternative& schedule,
                             const Weights& weights) const;
  void wait_for(const Alternative& schedule);
  double time_round(const Alternative& schedule, std::span<const gpu::Dispatch> dispatches,
                    int64_t launches);
  KernelStatus run_once(void* kernel, const Alternative& schedule);
  Tensor read(const Written& buffer);

  std::string name_;
  std::span<const Address> buffers_;
  const Bindings& bindings_;
  std::vector<Weights> weights_;
  gpu::Block status_memory_;
  std::vector<Written> written_;
  int64_t launches_in_round_ = 0;
  std::optional<KernelStatus> status_;
  gpu::Queue queue_;
};

}  // namespace gw
