// Decodes the element types, shapes and tensors that attributes hold.
#pragma once

#include "import/tensorflow/model.h"

namespace gw::tensorflow {

namespace schema {
class Shape;
class Tensor;
}  // namespace schema

// By TensorFlow's number for it.
ElementType element_type(int number);
StatedShape read_shape(const schema::Shape& message);
// Moves the data out of the message.
StoredTensor take_tensor(schema::Tensor& message);

}  // namespace gw::tensorflow
