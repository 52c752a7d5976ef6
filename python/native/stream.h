// What stands behind a Python Stream.
#pragma once

#include <memory>

#include "python/native/arrays.h"
#include "runtime/stream.h"

namespace gw::python {

// Any Python thread may use it, but only one at a time. The GIL guards that.
class StreamHandle {
 public:
  explicit StreamHandle(std::shared_ptr<Stream> stream) : stream_(std::move(stream)) {}

  // The stream, until the last copy of the pointer goes. Throws Error if it is in use.
  std::shared_ptr<Stream> borrow() const;

  void reorder(nb::handle rows) const;
  StreamHandle copy() const;
  nb::object get(nb::handle name) const;
  void set(nb::handle name, nb::handle value) const;
  // The array must outlive the stream's runs.
  void lend(nb::handle name, nb::handle array) const;

 private:
  std::shared_ptr<Stream> stream_;
};

}  // namespace gw::python
