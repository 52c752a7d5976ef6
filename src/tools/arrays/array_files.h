// Files of tensors: NumPy's .npy and .npz, and ONNX's .pb. Errors name the file.
#pragma once

#include <filesystem>

#include "runtime/signature.h"

namespace gw {

// A .npy file or a serialised TensorProto, told apart by content.
Tensor read_array(const std::filesystem::path& path);

NamedTensors read_npz(const std::filesystem::path& path);
// Equal arrays give equal bytes. A failure leaves an existing file as it was.
void write_npz(const std::filesystem::path& path, const NamedTensors& arrays);

}  // namespace gw
