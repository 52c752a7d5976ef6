#include "runtime/stream.h"

#include <fmt/format.h>

#include <algorithm>

namespace gw {

using Update = State::Update;

Dims first_dims(const State& state, const TensorInfo& port, const Bindings& bindings) {
  for (size_t axis = 0; axis < state.first.size(); ++axis) {
    if (is_known(state.first[axis], bindings)) continue;
    fail("state '{}' {}: nothing has told the size of its axis {} yet. Set the state, or the size",
         port.name, describe_type(port.dtype, port.named_shape()), axis);
  }
  return evaluate(state.first, bindings);
}

Stream::Stream(const Program& program)
    : program_(program.require_runnable()),
      device_(open_device(program_)),
      ports_(program_.plan().state_ports()),
      held_(absent_states()) {}

std::vector<Stream::Held> Stream::absent_states() const {
  const auto hidden = std::span(program_.plan().inputs).last(port_count(states()));
  std::vector<Held> all;
  size_t next = states().size();
  for (const State& state : states()) {
    const DType dtype = ports_[all.size()].dtype;
    all.push_back({{*device_, state, dtype, hidden.subspan(next, state.buffers)}, next});
    next += state.buffers;
  }
  return all;
}

int64_t Stream::length() const {
  int64_t longest = 0;
  for (size_t index = 0; index < held_.size(); ++index) {
    if (const std::optional<int> axis = states()[index].axis;
        axis && held_[index].stage == Stage::Set)
      longest = std::max(longest, held_[index].memory.dims()[*axis]);
  }
  return longest;
}

void Stream::rewind(int64_t length) {
  const int64_t whole = this->length();
  for (size_t index = 0; index < held_.size(); ++index) {
    const State& state = states()[index];
    if (state.update == Update::Replace || state.update == Update::Overwrite) {
      fail("can't rewind, as each run overwrites the state '{}'. Keep a copy of the stream instead",
           ports_[index].name);
    }
    if (state.update != Update::Append) continue;
    const Held& own = held_[index];
    const int64_t rows = own.stage == Stage::Set ? own.memory.dims()[state.axis.value()] : 0;
    if (rows != whole) {
      fail("can't rewind, as the state '{}' has {} rows, where another has {}", ports_[index].name,
           rows, whole);
    }
  }
  if (length < 0 || length > whole)
    fail("can't rewind to {}: expected from 0 to the stream's length, {}", length, whole);
  for (size_t index = 0; index < held_.size(); ++index) {
    if (states()[index].update == Update::Append && held_[index].stage == Stage::Set)
      held_[index].memory.set_length(length);
  }
}

// It is the first open one. Where all are fixed, the batch keeps its size, which shows its axis.
int Stream::batch_axis(size_t index, int64_t rows) const {
  const TensorInfo& port = ports_[index];
  const std::optional<int> growing = states()[index].axis;
  std::vector<int> alike;
  for (int axis = 0; axis < std::ssize(port.shape); ++axis) {
    // An open size after the heads is a length, as a cross-attention cache has.
    const bool is_length = port.shape.size() == 4 && axis == 2;
    if (axis == growing || is_length) continue;
    if (!port.shape[axis].is_constant()) return axis;
    if (port.shape[axis] == rows) alike.push_back(axis);
  }
  const bool is_cache = port.shape.size() == 4 && !alike.empty() && alike[0] == 0;
  if (alike.size() == 1 || is_cache || (!alike.empty() && rows == 1)) return alike[0];
  fail("can't pick {} rows of the state '{}' {}, as {} of its fixed axes could be such a batch",
       rows, port.name, describe_type(port.dtype, port.named_shape()),
       alike.empty() ? "none" : "several");
}

void Stream::reorder(std::span<const int64_t> rows) {
  if (rows.empty()) fail("expected at least one row to pick");
  for (size_t index = 0; index < held_.size(); ++index) {
    Held& own = held_[index];
    if (own.stage != Stage::Set) fail("state '{}' has no rows before a run", ports_[index].name);
    const int axis = batch_axis(index, std::ssize(rows));
    const int64_t count = own.memory.dims()[axis];
    for (const int64_t row : rows) {
      if (row >= 0 && row < count) continue;
      fail("can't pick row {}: the batch of the state '{}' has {}", row, ports_[index].name, count);
    }
    own.memory.pick_for_next(axis, rows);
  }
  device_->wait();
  for (Held& own : held_) own.memory.take_next();
}

void Stream::reset() { held_ = absent_states(); }

std::unique_ptr<Stream> Stream::copy() const {
  auto twin = std::make_unique<Stream>(program_);
  for (size_t index = 0; index < held_.size(); ++index) {
    if (held_[index].stage != Stage::Set) continue;
    twin->held_[index].memory.copy_from(held_[index].memory);
    twin->held_[index].stage = Stage::Set;
  }
  return twin;
}

Tensor Stream::get(std::string_view name) const {
  const size_t index = index_of(name);
  if (held_[index].stage == Stage::Set) return held_[index].memory.get();
  return {ports_[index].dtype, first_dims(states()[index], ports_[index], {})};
}

void Stream::check_shape(size_t index, DType dtype, const Dims& dims) const {
  const TensorInfo& port = ports_[index];
  const auto suits = [](const Size& size, int64_t dim) {
    return !size.is_constant() || size == dim;
  };
  if (dtype == port.dtype && std::ranges::equal(port.shape, dims, suits)) return;
  fail("state '{}': expected {}, but found {}", port.name,
       describe_type(port.dtype, port.named_shape()), describe_type(dtype, to_shape(dims)));
}

void Stream::set(std::string_view name, const Tensor& value) {
  const size_t index = index_of(name);
  check_shape(index, value.dtype(), value.dims());
  held_[index].memory.set(value);
  held_[index].stage = Stage::Set;
  device_->wait();
}

void Stream::lend(std::string_view name, const Dims& dims, void* data) {
  const size_t index = index_of(name);
  if (program_.resident()) fail("state '{}': a GPU can't use the caller's memory", name);
  check_shape(index, ports_[index].dtype, dims);
  held_[index].memory.lend(dims, data);
  held_[index].stage = Stage::Set;
}

const Dims& Stream::signature() {
  signature_.clear();
  for (const Held& own : held_) {
    signature_.push_back(own.stage == Stage::Absent ? -1 : own.memory.capacity());
    signature_.insert(signature_.end(), own.memory.dims().begin(), own.memory.dims().end());
  }
  return signature_;
}

void Stream::bind(SizeBinder& binder) {
  const auto hidden = std::span(program_.plan().inputs).last(port_count(states()));
  for (const bool is_set : {true, false}) {
    for (size_t index = 0; index < held_.size(); ++index) {
      Held& own = held_[index];
      if ((own.stage == Stage::Set) != is_set) continue;
      if (!is_set) {
        own.memory.set_to_zeros(first_dims(states()[index], ports_[index], binder.bindings()));
        own.stage = Stage::Zeros;
      }
      binder.bind(ports_[index], own.memory.dims(), "state");
    }
  }
  for (size_t index = 0; index < held_.size(); ++index) {
    const State& state = states()[index];
    if (state.update != Update::Append) continue;
    StateMemory& memory = held_[index].memory;
    memory.make_room(evaluate(state.room, binder.bindings()));
    binder.bind(hidden[held_[index].first_buffer], memory.buffer_dims(0), "state");
  }
}

Journal& Stream::start_run(Execution& execution) {
  const size_t first = program_.plan().public_inputs().size();
  journal_.clear();
  buffers_.clear();
  for (size_t index = 0; index < held_.size(); ++index) {
    const State& state = states()[index];
    StateMemory& memory = held_[index].memory;
    execution.set_input(first + index, memory.address(0));
    if (state.update == Update::Append) {
      // Items of a batch may differ in length, and then a run leaves gaps.
      memory.clear_next_rows(evaluate(state.room, execution.bindings()));
      for (size_t part = 0; part < memory.parts(); ++part) {
        buffers_.push_back(memory.address(part));
        execution.set_input(first + held_[index].first_buffer + part, buffers_.back());
      }
    }
    if (state.update == Update::Append || state.update == Update::Overwrite)
      memory.protect(journal_);
  }
  device_->wait();
  return journal_;
}

Address Stream::place_output(size_t index, const Dims& dims) {
  if (index >= held_.size()) return buffers_[index - held_.size()];
  const State& state = states()[index];
  Held& own = held_[index];
  const auto refuse = [&](std::span<const int64_t> found) {
    fail("state '{}': it is {}, but the output '{}' is {}", ports_[index].name,
         to_string(to_shape(own.memory.dims())), state.output, to_string(to_shape(found)));
  };
  if (state.update == Update::Overwrite) return own.memory.address(0);
  if (state.update == Update::Append) {
    const auto found = std::span(dims).first(dims.size() - 1);
    own.next_length = found[state.axis.value()];
    for (int axis = 0; axis < std::ssize(found); ++axis) {
      const bool may_change = axis == state.axis && !own.memory.is_lent();
      if (may_change ? found[axis] > own.memory.capacity() : found[axis] != own.memory.dims()[axis])
        refuse(found);
    }
    return own.memory.address(0);
  }
  if (state.update == Update::Replace || element_count(dims) > 0) {
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const bool is_fixed = ports_[index].shape[axis].is_constant() || own.memory.is_lent();
      if (is_fixed && dims[axis] != own.memory.dims()[axis]) refuse(dims);
    }
  }
  return own.memory.place_next(dims);
}

void Stream::commit() {
  for (size_t index = 0; index < held_.size(); ++index) {
    Held& own = held_[index];
    switch (states()[index].update) {
      case Update::Replace: own.memory.take_next(); break;
      case Update::ReplaceUnlessEmpty:
        if (element_count(own.memory.next_dims()) > 0) own.memory.take_next();
        break;
      case Update::Overwrite: break;
      case Update::Append: own.memory.set_length(own.next_length); break;
    }
    own.stage = Stage::Set;
  }
  journal_.clear();
}

void Stream::undo() {
  journal_.undo(*device_);
  journal_.clear();
  device_->wait();
}

}  // namespace gw
