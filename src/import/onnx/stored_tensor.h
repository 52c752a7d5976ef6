// Decodes ONNX's tensors, in each of the ways that it stores them.
#pragma once

#include <memory>

#include "import/onnx/external_data.h"
#include "import/onnx/model.h"

namespace gw::onnx {

namespace schema {
class Tensor;
}

// Takes the message's contents. The loaded tensor is a view of them wherever it can be.
StoredTensor take_tensor(schema::Tensor& message, std::shared_ptr<ExternalData> files);

// ONNX keeps two 4-bit elements in a byte, the first in its low half.
Tensor unpack_nibbles(const Tensor& bytes, DType dtype, Dims dims);

}  // namespace gw::onnx
