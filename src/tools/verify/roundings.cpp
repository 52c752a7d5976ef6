#include "tools/verify/roundings.h"

#include <cmath>

#include "base/float_format.h"
#include "passes/translate.h"
#include "runtime/context.h"

namespace gw {
namespace {

// How near a tie is near: a share of the number, and a share of the smallest step.
constexpr double relative_slack = 1e-3;
constexpr double step_slack = 0.02;

// The roundings of values that depend on inputs.
std::vector<Value> find_roundings(const Graph& graph) {
  const std::vector<bool> truncated = feeds_integer(graph);
  std::vector<bool> varies(truncated.size());
  std::vector<Value> found;
  for (const Value value : graph.values()) {
    varies[value.id()] =
        value.as<Input>() ||
        std::ranges::any_of(value.operands(), [&](Value operand) { return varies[operand.id()]; });
    const bool rounds = value.is(Fn::Round) ? truncated[value.id()]
                                            : value.is(Fn::Cast) && is_float(value.dtype()) &&
                                                  is_only_stored(value.dtype());
    if (rounds && varies[value.id()]) found.push_back(value);
  }
  return found;
}

Tensor with_ties_broken(Value value, const Tensor& exact, const Tensor& rounded,
                        const Tensor& hints) {
  const bool is_cast = value.is(Fn::Cast);
  const double step = is_cast ? float_format(value.dtype()).least_subnormal() : 1;
  const auto round = [&](double x) {
    return is_cast ? round_to(value.dtype(), x) : std::nearbyint(x);
  };
  Tensor result(rounded.dtype(), rounded.dims());
  for (int64_t i = 0; i < result.count(); ++i) {
    const double x = exact.double_at(i);
    const double hint = hints.double_at(i);
    const double slack = relative_slack * std::abs(x) + step_slack * step;
    const bool is_near = hint == round(x - slack) || hint == round(x + slack);
    result.set_double(i, is_near ? hint : rounded.double_at(i));
  }
  return result;
}

}  // namespace

InterpretOptions following_roundings(const Graph& graph, const NamedTensors& inputs,
                                     const ModelOptions& options) {
  const Progress& progress = options.compile.progress;
  const RandomState random = options.random_state_for_checks();
  const std::vector<Value> roundings = find_roundings(graph);
  if (roundings.empty()) return {.progress = progress, .random = random};

  const auto show = [&](Graph& to, Value original, Op op, std::vector<Value> operands) {
    const Value copy = to.add(std::move(op), std::move(operands));
    if (std::ranges::binary_search(roundings, original, std::less<>())) {
      to.add_output(fmt::format("\nrounding {}", original.id()), copy);
    }
    return copy;
  };
  const std::vector<Tensor> shown =
      run(Program::load(compile(passes::translate(graph, show), options.compile).package,
                        options.load, progress),
          inputs, {}, random);
  std::map<Value, Tensor> hints;
  for (size_t i = 0; i < roundings.size(); ++i) hints[roundings[i]] = shown[i];

  const auto correct = [hints](Value value, std::span<const Tensor> operands,
                               const Tensor& result) {
    const auto found = hints.find(value);
    const bool is_hinted = found != hints.end() && found->second.dims() == result.dims();
    return is_hinted ? with_ties_broken(value, operands[0], result, found->second) : result;
  };
  return {.progress = progress, .correct = correct, .random = random};
}

}  // namespace gw
