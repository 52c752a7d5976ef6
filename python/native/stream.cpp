#include "python/native/stream.h"

#include <algorithm>

#include "python/native/interpreter_lock.h"

namespace gw::python {
namespace {

Port port_of(const Stream& stream, nb::handle name) {
  return Port(stream.ports()[find_port(stream.ports(), name_from(name), "state")]);
}

}  // namespace

std::shared_ptr<Stream> StreamHandle::borrow() const {
  if (stream_.use_count() > 1)
    fail("this stream is in use by another call. Give each thread a stream of its own");
  return stream_;
}

void StreamHandle::reorder(nb::handle rows) const {
  Dims picked;
  for (const nb::handle row : rows) picked.push_back(nb::cast<int64_t>(row));
  const std::shared_ptr<Stream> stream = borrow();
  without_gil([&] { stream->reorder(picked); });
}

StreamHandle StreamHandle::copy() const {
  const std::shared_ptr<Stream> stream = borrow();
  return StreamHandle(without_gil([&] { return stream->copy(); }));
}

nb::object StreamHandle::get(nb::handle name) const {
  const std::shared_ptr<Stream> stream = borrow();
  const Port port = port_of(*stream, name);
  const Tensor value = without_gil([&] { return stream->get(port.info().name); });
  const Array array = port.new_array(value.dims());
  std::copy_n(value.data(), value.byte_size(), static_cast<std::byte*>(array.data()));
  return nb::borrow(array.object());
}

void StreamHandle::set(nb::handle name, nb::handle value) const {
  const std::shared_ptr<Stream> stream = borrow();
  const Port port = port_of(*stream, name);
  const Array array = port.as_input(value);
  const Tensor view(port.info().dtype, {array.dims().begin(), array.dims().end()}, array.data(),
                    nullptr);
  without_gil([&] { stream->set(port.info().name, view); });
}

void StreamHandle::lend(nb::handle name, nb::handle array) const {
  const std::shared_ptr<Stream> stream = borrow();
  const Port port = port_of(*stream, name);
  const Array input = port.as_input(array);
  const Port::Destination place = port.as_output(array, input.dims());
  if (place.callers.is_valid()) fail("state '{}': expected a dense array", port.info().name);
  stream->lend(port.info().name, {input.dims().begin(), input.dims().end()}, place.dense.data());
}

}  // namespace gw::python
