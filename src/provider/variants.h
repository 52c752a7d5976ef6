// The compiled forms of a part. It is compiled again for inputs that break what a form assumed.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "provider/part_model.h"
#include "runtime/context.h"
#include "tools/model/model.h"

namespace gw::provider {

// Any number of threads may use it at once.
class Variants {
 public:
  using Shapes = std::map<std::string, Dims>;

  // Compiles the first form, and copies the weights if another may be needed.
  Variants(PartModel model, ModelOptions options, bool uses_cache);
  // With no source, a broken assumption is an Error.
  explicit Variants(const Program& program);

  // All forms have its inputs and outputs, in the same order.
  const Program& first() const { return first_; }
  // Its index among those outputs. It is an Error if that has another type.
  size_t place_of(const HostValue& output) const;

  // Calls `work` with an idle context of each form, until one suits the inputs.
  void use(std::span<const TensorView> inputs, const std::function<void(Context&)>& work);

 private:
  struct Form {
    Program program;
    Shapes widened;  // The inputs that are declared as scalars but have axes, which ORT allows.
    std::vector<std::unique_ptr<Context>> idle;
  };

  Shapes widened_scalars(std::span<const TensorView> inputs) const;
  void run(const std::shared_ptr<Form>& form, const std::function<void(Context&)>& work);
  Program compile_for(std::span<const TensorView> inputs, const Bindings& findings) const;

  std::string onnx_;  // Empty if there is no compiling again.
  ModelOptions options_;
  bool uses_cache_ = false;
  Program first_;
  std::vector<size_t> scalars_;
  std::mutex mutex_;                          // For the list, and for each form's contexts.
  std::vector<std::shared_ptr<Form>> forms_;  // The last to work comes first.
};

}  // namespace gw::provider
