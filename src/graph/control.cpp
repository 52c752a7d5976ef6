#include "graph/control.h"

#include <algorithm>

#include "base/error.h"
#include "graph/graph.h"

namespace gw {
namespace {

using Types = std::vector<Type>;

void expect_alike(std::span<const Type> found, std::span<const Type> wanted,
                  std::string_view what) {
  if (found.size() != wanted.size())
    fail("expected {} {}, but found {}", wanted.size(), what, found.size());
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i].dtype == wanted[i].dtype && found[i].shape.size() == wanted[i].shape.size())
      continue;
    fail("expected {} as number {} of the {}, but found {}", to_string(wanted[i]), i, what,
         to_string(found[i]));
  }
}

void check_body(const Graph& body, std::span<const Type> arguments, const Types& results) {
  Types inputs;
  for (const Value input : body.inputs()) inputs.push_back(input.type());
  expect_alike(inputs, arguments, "inputs of the body");
  Types outputs;
  for (const Output& output : body.outputs()) outputs.push_back(output.value.type());
  expect_alike(outputs, results, "outputs of the body");
}

void check_frame(const Control& control, size_t bodies) {
  if (control.bodies.size() != bodies)
    fail("expected {} bodies, but found {}", bodies, control.bodies.size());
  for (const std::string& symbol : control.defines) {
    const auto has_it = [&](const Type& result) {
      return std::ranges::count(result.shape, Size::symbol(symbol)) > 0;
    };
    if (std::ranges::none_of(control.results, has_it)) fail("no result has the size '{}'", symbol);
  }
}

}  // namespace

void check_control(const If& branch, std::span<const Type> operands) {
  check_frame(branch, 2);
  if (operands.empty() || operands[0] != Type{DType::Bool, {}})
    fail("if needs a bool scalar as its condition");
  for (const auto& body : branch.bodies) check_body(*body, operands.subspan(1), branch.results);
}

void check_control(const Loop& loop, std::span<const Type> operands) {
  check_frame(loop, 1);
  const auto carried = static_cast<size_t>(loop.carried);
  if (loop.carried < 0 || loop.joined < 0 || operands.size() < 2 + carried ||
      loop.results.size() < carried + loop.joined) {
    fail("a loop that carries {} values has too few operands or results", loop.carried);
  }
  const Type flag{DType::Bool, {}};
  expect_alike(operands.first(2), Types{{DType::I64, {}}, flag}, "limits of the loop");
  expect_alike(std::span(loop.results).first(carried), operands.subspan(2, carried),
               "carried results");

  Types arguments(operands.begin(), operands.end());
  arguments.erase(arguments.begin() + 1);
  Types outputs{flag};
  for (Type result : loop.results) {
    if (outputs.size() > carried) {
      if (result.shape.empty()) fail("a stacked result needs an axis for the trips");
      if (outputs.size() + loop.joined <= loop.results.size())
        result.shape.erase(result.shape.begin());
    }
    outputs.push_back(std::move(result));
  }
  check_body(*loop.bodies[0], arguments, outputs);
}

}  // namespace gw
