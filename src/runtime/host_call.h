// A call of a routine that computes on the host, whatever the device: a sort, a suppression or a
// Fourier transform.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/tensor.h"
#include "format/plan.h"
#include "runtime/device.h"
#include "runtime/program.h"
#include "runtime/routines/fourier.h"
#include "runtime/routines/sort.h"
#include "runtime/routines/suppress.h"

namespace gw {

class HostCall {
 public:
  HostCall(const Program& program, Device& device, const Plan& plan, const Launch& launch);

  // Takes new sizes. Throws Error if they disagree with each other or with the buffers.
  void prepare(const Bindings& bindings);
  // Both take the address of each of the plan's buffers. The first returns the sizes that the call
  // defines, which the result needs to get its memory.
  std::span<const int64_t> read_operands(std::span<const Address> buffers);
  void write_result(std::span<const Address> buffers, const Bindings& bindings);

 private:
  // An operand, or the result.
  struct Port {
    Dims dims;
    int64_t bytes = 0;
    std::byte* data = nullptr;
    std::vector<std::byte> copy;  // Where the host can't use the device's memory.

    template <typename Element>
    Element* as() const {
      return reinterpret_cast<Element*>(data);
    }
  };

  void measure(size_t position, const Bindings& bindings);
  int64_t capacity_of(const Buffer& buffer, const Bindings& bindings) const;
  void expect_sizes(size_t position, std::span<const int64_t> dims) const;
  void expect_sizes(size_t position, std::initializer_list<int64_t> dims) const;
  void check_sizes() const;
  void compute();

  const Program& program_;
  Device& device_;
  const Plan& plan_;
  const Launch& launch_;
  const Call& call_;
  std::vector<Port> ports_;
  int64_t kept_boxes_ = 0;
  Sorter sorter_;
  Suppressor suppressor_;
  FourierTransformer transformer_;
};

}  // namespace gw
