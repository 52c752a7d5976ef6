// Runs the bodies of an If or a Loop, and holds their results until the caller has room for them.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "runtime/execution.h"

namespace gw {

class ControlFlow {
 public:
  ControlFlow(Resources& resources, const Launch& launch);

  // Call this when the sizes around it have changed.
  void forget_sizes();
  // Takes the address of each of the plan's buffers. Returns the sizes that the call defines.
  std::span<const int64_t> run(std::span<const Address> buffers, const Bindings& outer);
  // Throws Error if the result doesn't have the sizes that the plan gives it.
  void copy_result(size_t index, const Bindings& bindings, Address to) const;

 private:
  struct View {
    Dims dims;
    Address address;
  };
  struct Owned {
    Dims dims;
    DeviceMemory memory;
    size_t bytes = 0;  // In use.
  };
  struct Body {
    Body(Resources& resources, const Plan& plan) : execution(resources, plan) {}
    Execution execution;
    std::optional<std::vector<Dims>> bound_for;  // The sizes of its arguments.
  };

  void run_body(Body& body, const Bindings& outer, std::vector<Owned>& outputs);
  void run_loop(int64_t most_trips, const Bindings& outer);
  void start_stacks(const Bindings& outer);
  void push_on_stacks(std::span<const Owned> slices);

  Resources& resources_;
  Device& device_;
  const Launch& launch_;
  const Call& call_;
  std::deque<Body> bodies_;
  std::vector<Dims> operand_dims_;
  std::vector<View> arguments_;
  DeviceMemory trip_;
  // A trip writes one set while it reads the carried values from the other.
  std::vector<Owned> outputs_;
  std::vector<Owned> earlier_outputs_;
  std::vector<Owned> stacks_;
  std::vector<View> results_;
  std::vector<int64_t> defined_;
};

}  // namespace gw
