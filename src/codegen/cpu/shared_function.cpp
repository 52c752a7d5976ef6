#include "codegen/cpu/shared_function.h"

#include <fmt/format.h>

namespace gw::codegen {

SharedFunction::SharedFunction(Frame& caller) : caller_(caller) {
  builder.abilities = caller.builder.abilities;
}

std::string SharedFunction::add_argument(const std::string& value, const std::string& type) {
  std::string name = fmt::format("%argument{}", arguments_.size());
  arguments_.push_back(value);
  parameters_.push_back(fmt::format("{}: {}", name, type));
  types_.push_back(type);
  return name;
}

Pointer SharedFunction::pass(const Pointer& pointer) {
  return {&builder, add_argument(settle(pointer).base, pointer.type()), pointer.dtype, 0};
}

Size SharedFunction::pass(const Size& size, int64_t divisor) {
  return builder.symbol_for(
      {&builder, add_argument(caller_.builder.index(size).name, "i64"), DType::I64}, divisor);
}

Condition SharedFunction::pass(const Condition& condition) {
  const Val value =
      condition.known ? caller_.builder.integer(DType::Bool, *condition.known) : condition.value;
  return {{}, {&builder, add_argument(value.name, "i1"), DType::Bool}};
}

void SharedFunction::call() {
  const Builder::Text text = builder.finish();
  std::string mlir = fmt::format("{}\nllvm.func @kernel({}) {{\n{}  llvm.return\n}}\n",
                                 text.declarations, fmt::join(parameters_, ", "), text.body);
  const std::string symbol =
      fmt::format("{}{:016x}", shared_prefix, std::hash<std::string>()(mlir));
  caller_.builder.declare(fmt::format("llvm.func @{}({})", symbol, fmt::join(types_, ", ")));
  caller_.builder.write(fmt::format("llvm.call @{}({}) : ({}) -> ()", symbol,
                                    fmt::join(arguments_, ", "), fmt::join(types_, ", ")));
  caller_.share({symbol, std::move(mlir)});
}

}  // namespace gw::codegen
