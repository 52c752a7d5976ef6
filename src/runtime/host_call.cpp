#include "runtime/host_call.h"

#include <algorithm>

#include "base/checked.h"

namespace gw {
namespace {

using Routine = Call::Routine;

int64_t bytes_of(const TensorInfo& info, const Bindings& bindings) {
  int64_t bytes = byte_width(info.dtype);
  for (const Size& size : info.shape) bytes = checked_mul(bytes, evaluate(size, bindings));
  return bytes;
}

// The product of all but the last few sizes.
int64_t rows_of(std::span<const int64_t> dims, size_t row_axes) {
  return element_count(dims.first(dims.size() - row_axes));
}

}  // namespace

HostCall::HostCall(const Program& program, Device& device, const Plan& plan, const Launch& launch)
    : program_(program),
      device_(device),
      plan_(plan),
      launch_(launch),
      call_(*launch.call),
      ports_(launch.buffers.size()) {}

void HostCall::prepare(const Bindings& bindings) {
  const size_t known = call_.defines.empty() ? ports_.size() : call_.operands.size();
  for (size_t position = 0; position < known; ++position) measure(position, bindings);
  check_sizes();
}

void HostCall::measure(size_t position, const Bindings& bindings) {
  const bool is_operand = position < call_.operands.size();
  const TensorInfo& info = is_operand ? call_.operands[position] : call_.results[0];
  const Buffer& buffer = plan_.buffers[launch_.buffers[position]];
  Port& port = ports_[position];
  port.dims.clear();
  for (const Size& size : info.shape) port.dims.push_back(evaluate(size, bindings));
  port.bytes = checked_mul(element_count(port.dims), byte_width(info.dtype));
  if (port.bytes > capacity_of(buffer, bindings))
    fail("the plan has a call that needs more than its buffer holds");
  if (!is_operand && (buffer.kind == Buffer::Kind::Input || buffer.kind == Buffer::Kind::Weight))
    fail("the plan has a call that writes to an input or a weight");
}

int64_t HostCall::capacity_of(const Buffer& buffer, const Bindings& bindings) const {
  switch (buffer.kind) {
    case Buffer::Kind::Input:  // One past the last is the random key, which no call reads.
      return buffer.index < plan_.inputs.size() ? bytes_of(plan_.inputs[buffer.index], bindings)
                                                : 0;
    case Buffer::Kind::Output: return bytes_of(plan_.outputs[buffer.index], bindings);
    case Buffer::Kind::Weight: return std::ssize(program_.file().weights[buffer.index]);
    case Buffer::Kind::Temporary: break;
  }
  return evaluate(buffer.bytes, bindings);
}

void HostCall::expect_sizes(size_t position, std::span<const int64_t> dims) const {
  if (!std::ranges::equal(ports_[position].dims, dims))
    fail("the plan has a call whose sizes disagree");
}

void HostCall::expect_sizes(size_t position, std::initializer_list<int64_t> dims) const {
  expect_sizes(position, std::span(dims.begin(), dims.end()));
}

// Loading has checked the types and the ranks.
void HostCall::check_sizes() const {
  const Dims& first = ports_[0].dims;
  const Dims& result = ports_.back().dims;
  Dims expected = first;
  if (call_.routine == Routine::Suppress) {
    expect_sizes(0, {ports_[1].dims[0], ports_[1].dims[2], 4});
  } else if (call_.routine == Routine::SuppressRanked) {
    expect_sizes(0, {result[0], result[1], 4});
    expect_sizes(1, {result[0]});
  } else if (call_.routine == Routine::Fourier || call_.routine == Routine::InverseFourier) {
    const size_t axis = first.size() - 2;
    if (first.back() != 1) expected.back() = 2;
    expect_sizes(0, expected);
    if (call_.operands.size() == 2) expect_sizes(1, {first[axis]});
    if (result[axis] != first[axis]) expected[axis] = first[axis] / 2 + 1;
    expected.back() = 2;
    expect_sizes(ports_.size() - 1, expected);
  } else {
    expected.back() = std::min(first.back(), result.back());
    expect_sizes(1, expected);
  }
}

std::span<const int64_t> HostCall::read_operands(std::span<const Address> buffers) {
  for (size_t position = 0; position < call_.operands.size(); ++position) {
    Port& port = ports_[position];
    port.data = device_.fetch(buffers[launch_.buffers[position]], port.bytes, port.copy);
  }
  if (call_.routine != Routine::Suppress) return {};
  const Dims& dims = ports_[1].dims;
  ScoredBoxes boxes{.corners = ports_[0].as<float>(),
                    .scores = ports_[1].as<float>(),
                    .batch = dims[0],
                    .classes = dims[1],
                    .length = dims[2],
                    .limit = *ports_[2].as<int64_t>(),
                    .most_overlap = *ports_[3].as<float>()};
  if (call_.operands.size() == 5) boxes.score_to_beat = *ports_[4].as<float>();
  kept_boxes_ = suppressor_.choose(boxes, device_.host_threads());
  return {&kept_boxes_, 1};
}

void HostCall::write_result(std::span<const Address> buffers, const Bindings& bindings) {
  if (call_.routine == Routine::Suppress) {
    measure(ports_.size() - 1, bindings);
    expect_sizes(ports_.size() - 1, {kept_boxes_, 3});
  }
  Port& result = ports_.back();
  if (result.bytes == 0) return;
  const Address address = buffers[launch_.buffers.back()];
  result.data = device_.on_host(address, result.bytes, result.copy);
  compute();
  device_.upload(result.data, address, result.bytes);
}

void HostCall::compute() {
  const DType dtype = call_.operands[0].dtype;
  const Port& first = ports_[0];
  const Port& result = ports_.back();
  if (call_.routine == Routine::Suppress) {
    suppressor_.list(result.as<int64_t>());
  } else if (call_.routine == Routine::SuppressRanked) {
    suppress_ranked(first.as<float>(),
                    {ports_[1].as<int64_t>(), static_cast<size_t>(first.dims[0])}, first.dims[1],
                    *ports_[2].as<int64_t>(), *ports_[3].as<float>(), result.as<bool>());
  } else if (call_.routine == Routine::Fourier || call_.routine == Routine::InverseFourier) {
    const size_t axis = first.dims.size() - 2;
    transformer_.run({.dtype = dtype,
                      .signals = first.data,
                      .window = call_.operands.size() == 2 ? ports_[1].data : nullptr,
                      .rows = rows_of(first.dims, 2),
                      .length = first.dims[axis],
                      .is_real = first.dims.back() == 1,
                      .inverse = call_.routine == Routine::InverseFourier,
                      .kept = result.dims[axis],
                      .terms = result.data},
                     device_.host_threads());
  } else {
    sorter_.run({.dtype = dtype,
                 .elements = first.data,
                 .rows = rows_of(first.dims, 1),
                 .length = first.dims.back(),
                 .descending = call_.routine == Routine::SortDescending,
                 .count = result.dims.back(),
                 .positions = result.as<int64_t>()},
                device_.host_threads());
  }
}

}  // namespace gw
