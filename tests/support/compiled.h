// Compiles a graph in the text form, and checks its kernels and its values.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "compiler/compiler.h"
#include "graph/text.h"
#include "reference/interpreter.h"
#include "runtime/context.h"
#include "tests/support/guard_pages.h"
#include "tests/support/tensors.h"
#include "tests/support/tested_arch.h"

namespace gw {

inline constexpr double kernel_tolerance = 2e-5;

class Compiled {
 public:
  explicit Compiled(const std::string& text, const CompileOptions& options = {})
      : graph_(parse_graph(text)), compilation_(compile(graph_, for_tested_arch(options))) {}

  const Package& package() const { return compilation_.package; }
  const Plan& plan() const { return package().plan; }

  // The kind of each launch, such as "matmul reduce".
  std::string kinds() const {
    std::vector<std::string> kinds;
    for (const Launch& launch : plan().launches) kinds.push_back(launch.kind);
    return fmt::to_string(fmt::join(kinds, " "));
  }

  std::string reasons() const {
    std::string text;
    for (const auto& [nodes, reason] : plan().declined) {
      text += fmt::format("{}: {}\n", fmt::join(nodes, " "), reason);
    }
    return text;
  }

  NamedTensors inputs(const Bindings& sizes = {}) const { return random_inputs(graph_, sizes); }

  std::vector<Tensor> run(const NamedTensors& inputs, int threads = 2) const {
    Context context(Program::load(package(), {.threads = threads}));
    context.set_inputs(inputs);
    context.run([&](const LaunchEvent& event) {
      for (const Side side : {Side::Start, Side::End}) repeat_guarded(context, event, side);
    });
    return context.outputs();
  }

  std::vector<Tensor> reference(const NamedTensors& inputs) const {
    return interpret(graph_, inputs);
  }

  void expect_values(const NamedTensors& inputs, double tolerance = kernel_tolerance) const {
    expect_close(run(inputs), reference(inputs), tolerance);
  }

 private:
  Graph graph_;
  Compilation compilation_;
};

// Checks the launches, and the values on random inputs of each of `sizes`.
inline Compiled expect_kernels(const std::string& kinds, const std::string& text,
                               const std::vector<Bindings>& sizes = {{}},
                               const CompileOptions& options = {}) {
  SCOPED_TRACE(text);
  Compiled compiled(text, options);
  EXPECT_EQ(compiled.kinds(), kinds) << compiled.reasons();
  for (const Bindings& bindings : sizes) {
    SCOPED_TRACE(testing::PrintToString(bindings));
    compiled.expect_values(compiled.inputs(bindings));
  }
  return compiled;
}

// One set of bindings for each value of one size.
inline std::vector<Bindings> each(const std::string& name, const std::vector<int64_t>& values) {
  std::vector<Bindings> sizes;
  for (const int64_t value : values) sizes.push_back({{name, value}});
  return sizes;
}

// The lines that define `result` as the softmax of `operand`.
inline std::string softmax_text(const std::string& result, const std::string& operand, int axis) {
  return fmt::format(R"(
    {0}_max = reduce max {1} [{2}]
    {0}_shifted = sub {1} {0}_max
    {0}_exp = exp {0}_shifted
    {0}_sum = reduce sum {0}_exp [{2}]
    {0} = div {0}_exp {0}_sum
  )",
                     result, operand, axis);
}

// Replaces each element by a function of its flat index and its value.
template <typename Function>
void rewrite(Tensor& tensor, const Function& function) {
  for (int64_t i = 0; i < tensor.count(); ++i) {
    tensor.set_double(i, function(i, tensor.double_at(i)));
  }
}

}  // namespace gw
