// Gives values to the sizes that a model's inputs leave open, by the model's own names for them.
#pragma once

#include <string>
#include <vector>

#include "import/common/options.h"
#include "runtime/signature.h"

namespace gw {

// From the options' shapes, dims and batch.
SizeBinder choose_sizes(const std::vector<TensorInfo>& inputs, const ImportOptions& options);

// Each size that has no value gets that of another with its name.
Bindings spread_by_name(const std::vector<TensorInfo>& inputs, Bindings bindings);

// The names of the inputs' sizes that are open and not among `bindings`, sorted.
std::vector<std::string> size_names(const std::vector<TensorInfo>& inputs,
                                    const Bindings& bindings = {});

}  // namespace gw
