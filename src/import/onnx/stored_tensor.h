// Decodes ONNX's tensors, in each of the ways that it stores them.
#pragma once

#include <memory>

#include "import/onnx/external_data.h"
#include "import/onnx/model.h"

namespace gw::onnx {

namespace schema {
class SparseTensor;
class Tensor;
}  // namespace schema

// Takes the message's contents. The loaded tensor is a view of them wherever it can be.
StoredTensor take_tensor(schema::Tensor& message, std::shared_ptr<ExternalData> files);
// It loads as a dense tensor.
StoredTensor take_tensor(schema::SparseTensor& message, const std::shared_ptr<ExternalData>& files);

// ONNX keeps several elements of 2 or 4 bits in a byte, the first in its lowest bits.
Tensor unpack_codes(const Tensor& bytes, int bits, DType dtype, Dims dims);

}  // namespace gw::onnx
