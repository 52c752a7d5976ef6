// The part of a program that lives on a GPU: its kernels and its weights.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "format/reader.h"
#include "runtime/gpu/device.h"

namespace gw::gpu {

// Whether a file's machine is a GPU's API.
bool is_gpu(std::string_view machine);

// Immutable. All contexts share it, so the weights are uploaded once.
class Resident {
 public:
  explicit Resident(const WeldFile& file);

  Device& device() const { return device_; }
  void* kernel(const Launch& launch) const { return kernels_.at(launch.function).get(); }
  Address weight(int number) const { return weights_[number]; }

 private:
  void load_kernels(const WeldFile& file);
  void upload_weights(const WeldFile& file);

  Device& device_;
  std::map<std::string, Handle> kernels_;
  std::vector<Handle> blocks_;
  std::vector<Address> weights_;
};

}  // namespace gw::gpu
