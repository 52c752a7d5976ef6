#include "passes/translate.h"

#include "graph/builder.h"

namespace gw::passes {

Graph translate(const Graph& source, const Translation& translation,
                const std::function<Graph(const Graph&)>& translate_body) {
  Graph result;
  result.metadata = source.metadata;
  for (const Requirement& requirement : source.requirements()) result.require(requirement);
  std::vector<Value> copies;
  for (const Value value : source.values()) {
    std::vector<Value> operands;
    for (const Value operand : value.operands()) operands.push_back(copies[operand.id()]);
    Op op = value.op();
    if (Control* control = translate_body ? control_of(op) : nullptr) {
      for (auto& body : control->bodies)
        body = std::make_shared<const Graph>(translate_body(*body));
    }
    result.set_sources(value.sources());
    copies.push_back(translation(result, value, std::move(op), std::move(operands)));
  }
  for (const auto& [name, value] : source.outputs()) {
    result.set_sources(value.sources());
    result.add_output(name, cast(copies[value.id()], value.dtype()));
  }
  result.set_sources({});
  return result;
}

}  // namespace gw::passes
