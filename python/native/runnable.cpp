#include "python/native/runnable.h"

#include <algorithm>

#include "python/native/interpreter_lock.h"
#include "python/native/watch.h"

namespace gw::python {
namespace {

// The mapping's own entries, safe from changes that another thread makes during the run.
nb::dict copy_of(nb::handle mapping, std::string_view parameter) {
  if (!PyDict_Check(mapping.ptr()) && !nb::hasattr(mapping, "keys")) {
    fail("{}: expected a dict of arrays by name, but found {}", parameter,
         nb::inst_name(mapping).c_str());
  }
  nb::dict copy;
  copy.update(mapping);
  return copy;
}

// Null if it is absent.
nb::handle entry_for(const Port& port, const nb::dict& arrays) {
  return PyDict_GetItem(arrays.ptr(), port.name().ptr());
}

void refuse_unknown_names(const nb::dict& arrays, const std::vector<Port>& ports,
                          std::string_view role) {
  const auto is_given = [&](const Port& port) { return entry_for(port, arrays).is_valid(); };
  if (std::ranges::count_if(ports, is_given) == arrays.size()) return;
  std::vector<TensorInfo> known;
  for (const Port& port : ports) known.push_back(port.info());
  for (const auto [name, array] : arrays) find_port(known, name_from(name), role);
}

}  // namespace

Runnable::Runnable(const Program& program)
    : inputs_(program.plan().public_inputs().begin(), program.plan().public_inputs().end()),
      outputs_(program.plan().public_outputs().begin(), program.plan().public_outputs().end()),
      states_(program.plan().state_ports()),
      metadata_(program.plan().metadata),
      has_assumptions_(!program.plan().assumptions.empty()),
      program_(program) {}

Runnable::Runnable(const Interpreter& interpreter)
    : inputs_(interpreter.inputs.begin(), interpreter.inputs.end()),
      outputs_(interpreter.outputs.begin(), interpreter.outputs.end()),
      states_(interpreter.states),
      metadata_(interpreter.metadata),
      has_assumptions_(interpreter.has_assumptions),
      interpreter_(interpreter.run) {}

const Program& Runnable::program() const {
  if (!program_) fail("the target 'reference' interprets the graph, so it has no compiled code");
  return *program_;
}

std::vector<Array> Runnable::read_feeds(const nb::dict& feeds) const {
  refuse_unknown_names(feeds, inputs_, "input");
  std::vector<Array> arrays;
  arrays.reserve(inputs_.size());
  for (const Port& input : inputs_) {
    const nb::handle value = entry_for(input, feeds);
    if (!value.is_valid()) fail_missing_input(input.info());
    arrays.push_back(input.as_input(value));
  }
  return arrays;
}

Port::Destination Runnable::destination(size_t index, const nb::dict& out, const Dims& dims) const {
  const Port& output = outputs_[index];
  const nb::handle given = entry_for(output, out);
  return given.is_valid() ? output.as_output(given, dims)
                          : Port::Destination{output.new_array(dims)};
}

Port::Destination Runnable::copied(size_t index, const nb::dict& out, const Tensor& result) const {
  Port::Destination copy = destination(index, out, result.dims());
  std::copy_n(result.data(), result.byte_size(), static_cast<std::byte*>(copy.dense.data()));
  return copy;
}

// Each run replaces all of the pointers that the one before gave to the context. An output whose
// sizes depend on values stays the context's own, and is copied.
Runnable::Destinations Runnable::execute(const std::vector<Array>& arrays, const nb::dict& out,
                                         const std::shared_ptr<Stream>& stream) {
  if (idle_contexts_.empty()) {
    idle_contexts_.push_back(std::make_unique<Context>(*program_));
    idle_contexts_.back()->set_progress(check_interruptions);
  }
  const auto give_back = [this](Context* context) {
    context->use_stream(nullptr);
    idle_contexts_.emplace_back(context);
  };
  const std::unique_ptr<Context, decltype(give_back)> context(idle_contexts_.back().release(),
                                                              give_back);
  idle_contexts_.pop_back();
  context->use_stream(stream);

  for (size_t index = 0; index < arrays.size(); ++index) {
    const Array& array = arrays[index];
    context->set_input(index, inputs_[index].info().dtype, array.dims(), array.data());
  }
  context->prepare();
  Destinations results(outputs_.size());
  for (size_t index = 0; index < outputs_.size(); ++index) {
    if (!context->is_sized_by_input_sizes(index)) continue;
    results[index] = destination(index, out, context->output_dims(index));
    context->set_output(index, results[index].dense.data(), results[index].dense.bytes());
  }
  context->set_random_state(*random_);
  ++random_->run;
  run_watched(*context);
  try {
    for (size_t index = 0; index < outputs_.size(); ++index) {
      if (context->is_sized_by_input_sizes(index)) continue;
      results[index] = copied(index, out, context->output(index));
    }
    // Python would raise a pending interrupt once the state had moved on.
    if (stream && PyErr_CheckSignals() != 0) throw nb::python_error();
  } catch (...) {
    if (stream) stream->undo();
    throw;
  }
  if (stream) stream->commit();
  return results;
}

Runnable::Destinations Runnable::interpret(const std::vector<Array>& arrays,
                                           const nb::dict& out) const {
  NamedTensors tensors;
  for (size_t index = 0; index < arrays.size(); ++index) {
    const std::string& name = inputs_[index].info().name;
    tensors[name] = to_tensor(name, arrays[index].object());
  }
  Destinations results;
  for (const Tensor& tensor : without_gil([&] { return interpreter_(tensors); })) {
    results.push_back(copied(results.size(), out, tensor));
  }
  return results;
}

nb::dict Runnable::run(nb::handle feeds, nb::handle out, const StreamHandle* stream) {
  if (!stream && !states_.empty())
    fail("this program has state, so run it through a stream: program.stream().run(feeds)");
  const std::vector<Array> arrays = read_feeds(copy_of(feeds, "feeds"));
  const nb::dict callers = out.is_none() ? nb::dict() : copy_of(out, "out");
  refuse_unknown_names(callers, outputs_, "output");
  const Destinations results = program_
                                   ? execute(arrays, callers, stream ? stream->borrow() : nullptr)
                                   : interpret(arrays, callers);
  nb::dict named;
  for (size_t index = 0; index < results.size(); ++index) {
    results[index].finish();
    const nb::handle given = entry_for(outputs_[index], callers);
    named[outputs_[index].name()] = given.is_valid() ? given : results[index].dense.object();
  }
  return named;
}

}  // namespace gw::python
