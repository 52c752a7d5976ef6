#include "provider/variants.h"

#include <algorithm>

#include "base/assumptions.h"
#include "front/compile.h"

namespace gw::provider {
namespace {

constexpr size_t most_forms = 16;

Program compile_bytes(const std::string& onnx, const ModelOptions& options, bool uses_cache) {
  const Source source{.bytes = std::as_bytes(std::span(onnx))};
  return Program(compile_model(source, options, uses_cache), options.load);
}

ModelOptions with_values(ModelOptions options, NamedTensors values) {
  options.import.values = std::move(values);
  return options;
}

Tensor copy_of(const Tensor& view) {
  Tensor copy(view.dtype(), view.dims());
  std::copy_n(view.data(), view.byte_size(), copy.mutable_data());
  return copy;
}

void note_finding(const BrokenAssumption& broken, Bindings& findings) {
  const auto& [assumption, value] = broken.cause.finding;
  if (assumption.empty() && value == 0) return;
  findings.emplace(assumption.empty() ? std::to_string(value) : assumption, value);
}

}  // namespace

Variants::Variants(PartModel model, ModelOptions options, bool uses_cache)
    : options_(with_values(std::move(options), std::move(model.weights))),
      uses_cache_(uses_cache),
      first_(compile_bytes(model.onnx, options_, uses_cache)),
      forms_{std::make_shared<Form>(first_)} {
  const Plan& plan = first_.plan();
  for (size_t index = 0; index < plan.inputs.size(); ++index) {
    if (plan.inputs[index].shape.empty()) scalars_.push_back(index);
  }
  if (plan.assumptions.empty() && scalars_.empty()) {
    options_ = {};
    return;
  }
  onnx_ = std::move(model.onnx);
  for (auto& [name, weight] : options_.import.values) weight = copy_of(weight);
  if (options_.tune) options_.tune->seconds = 0;  // A run will be waiting.
}

Variants::Variants(const Program& program)
    : first_(program), forms_{std::make_shared<Form>(program)} {}

size_t Variants::place_of(const HostValue& output) const {
  const std::vector<TensorInfo>& outputs = first_.plan().outputs;
  const size_t place = find_port(outputs, output.name, "output");
  if (static_cast<int>(outputs[place].dtype) != output.element_type) {
    fail("output '{}': the program gives {}, but the model expects another type", output.name,
         long_name(outputs[place].dtype));
  }
  return place;
}

Variants::Shapes Variants::widened_scalars(std::span<const TensorView> inputs) const {
  Shapes shapes;
  for (const size_t index : scalars_) {
    if (!inputs[index].dims.empty()) shapes[first_.plan().inputs[index].name] = inputs[index].dims;
  }
  return shapes;
}

Program Variants::compile_for(std::span<const TensorView> inputs, const Bindings& findings) const {
  ModelOptions options = options_;
  options.import.findings = findings;
  options.import.shapes.merge(widened_scalars(inputs));
  for (size_t index = 0; index < inputs.size(); ++index)
    options.import.examples[first_.plan().inputs[index].name] = inputs[index].dims;
  const Program program = compile_bytes(onnx_, options, uses_cache_);
  const auto have_same_names = [](const auto& lhs, const auto& rhs) {
    return std::ranges::equal(lhs, rhs, {}, &TensorInfo::name, &TensorInfo::name);
  };
  ensure(have_same_names(program.plan().inputs, first_.plan().inputs) &&
             have_same_names(program.plan().outputs, first_.plan().outputs),
         "two forms of a model have different ports");
  return program;
}

void Variants::run(const std::shared_ptr<Form>& form, const std::function<void(Context&)>& work) {
  std::unique_ptr<Context> context;
  if (const std::lock_guard lock(mutex_); !form->idle.empty()) {
    context = std::move(form->idle.back());
    form->idle.pop_back();
  }
  if (!context) context = std::make_unique<Context>(form->program);
  work(*context);

  const std::lock_guard lock(mutex_);
  form->idle.push_back(std::move(context));
  if (forms_.front() == form) return;
  std::erase(forms_, form);
  forms_.insert(forms_.begin(), form);
  if (forms_.size() > most_forms) forms_.pop_back();
}

void Variants::use(std::span<const TensorView> inputs, const std::function<void(Context&)>& work) {
  const Shapes widened = widened_scalars(inputs);
  std::optional<SizeError> last;
  Bindings findings;
  const auto suits = [&](const std::shared_ptr<Form>& form) {
    if (form->widened != widened) return false;
    try {
      run(form, work);
      return true;
    } catch (const BrokenAssumption& broken) {
      if (onnx_.empty()) throw;
      last = broken.cause;
      note_finding(broken, findings);
      return false;
    }
  };
  const auto known = [&] {
    const std::lock_guard lock(mutex_);
    return forms_;
  };
  if (std::ranges::any_of(known(), suits)) return;

  for (std::optional<Bindings> tried; tried != findings;) {
    tried = findings;
    std::optional<Program> program;
    try {
      program = compile_for(inputs, findings);
    } catch (const Error&) {
      // With no assumption to blame, the inputs were simply wrong.
      if (!last || !last->finding.assumption.empty()) throw;
      break;
    }
    if (suits(std::make_shared<Form>(*program, widened))) return;
  }
  throw Error(last.value().what());
}

}  // namespace gw::provider
