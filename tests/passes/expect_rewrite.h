// Checks a graph before and after optimising: its form as text, and its value by the interpreter.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <string>

#include "graph/text.h"
#include "graph/verify.h"
#include "passes/optimise.h"
#include "reference/interpreter.h"
#include "tests/support/tensors.h"

namespace gw {

// The outputs as nested formulas, which depend on neither the names nor the order of the nodes.
// A constant of more than 16 elements shows only its type.
inline std::vector<std::string> formulas(const Graph& graph) {
  std::vector<std::string> texts;
  for (const Value value : graph.values()) {
    Graph alone;
    std::vector<Value> operands;
    std::vector<std::string> arguments;
    for (const Value operand : value.operands()) {
      operands.push_back(alone.add(Input{std::string(operands.size() + 1, '_'), operand.type()}));
      arguments.push_back(texts[operand.id()]);
    }
    alone.add(value.op(), operands);
    const std::string text = to_text(alone);
    const size_t start = text.rfind(" = ") + 3;
    const auto* input = value.as<Input>();
    texts.push_back(input ? input->name
                          : fmt::format("{}({})", text.substr(start, text.size() - start - 1),
                                        fmt::join(arguments, ", ")));
  }
  std::vector<std::string> outputs;
  for (const Output& output : graph.outputs()) outputs.push_back(texts[output.value.id()]);
  return outputs;
}

// Optimises, and checks that the result is valid, final, and has the same value.
inline Graph optimised(const Graph& graph, const Bindings& sizes = {{"n", 3}, {"m", 1}}) {
  Graph result = optimise(graph);
  verify_graph(result);
  EXPECT_EQ(optimise(result).values().size(), result.values().size()) << to_text(result);
  const auto inputs = random_inputs(graph, sizes);
  expect_close(interpret(result, inputs), interpret(graph, inputs), 2e-6);
  return result;
}

inline Graph optimised(const std::string& text) { return optimised(parse_graph(text)); }

// `before` becomes `after`. Both follow the lines of `start`, and define `y`.
inline void expect_rewrite(const std::string& start, const std::string& before,
                           const std::string& after) {
  SCOPED_TRACE(before);
  EXPECT_EQ(formulas(optimised(start + "\n" + before + "\nreturn y")),
            formulas(parse_graph(start + "\n" + after + "\nreturn y")));
}

// `y` becomes `x`.
inline void expect_removed(const std::string& start, const std::string& before) {
  EXPECT_THAT(formulas(optimised(start + "\n" + before + "\nreturn y")), testing::ElementsAre("x"))
      << before;
}

// The ops of the nodes, in order, without inputs, constants and views of constants.
inline std::string ops_of(const Graph& graph) {
  std::vector<std::string_view> names;
  std::vector<bool> is_stored;
  for (const Value value : graph.values()) {
    const bool is_view = value.as<Broadcast>() || value.as<Reshape>() || value.as<Transpose>();
    is_stored.push_back(value.as<Constant>() || (is_view && is_stored[value.operand(0).id()]));
    if (!is_stored.back() && !value.as<Input>()) names.push_back(op_name(value.op()));
  }
  return fmt::to_string(fmt::join(names, " "));
}

inline void expect_ops(const std::string& text, const std::string& ops) {
  EXPECT_EQ(ops_of(optimised(text)), ops) << text;
}

// No rule does more than to fold the views of literals.
inline void expect_kept(const std::string& start, const std::string& lines) {
  const std::string text = start + "\n" + lines + "\nreturn y";
  expect_ops(text, ops_of(parse_graph(text)));
}

}  // namespace gw
