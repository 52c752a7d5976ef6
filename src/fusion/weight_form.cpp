#include "fusion/weight_form.h"

namespace gw {

// The passes have brought every spelling to this form, so it only has to be read, from its root.
std::optional<WeightForm> weight_form(const Formula& matrix, std::span<const Storage> storages) {
  WeightForm form;
  ExprId id = matrix.values[0];
  for (const auto& [fn, part] : {std::pair(Fn::Mul, &form.scale), std::pair(Fn::Sub, &form.zero)}) {
    const auto* step = matrix.exprs[id].as<Apply>();
    if (!step || step->fn != fn || matrix.exprs[id].dtype != DType::F32) continue;
    *part = view_of(matrix, under_cast(matrix, step->operands[1], DType::F32), storages);
    if (!*part || (*part)->period() % WeightForm::least_block_rows != 0) return std::nullopt;
    id = step->operands[0];
  }
  id = under_cast(matrix, id, DType::F32);
  auto codes = matrix.exprs[id].as<Load>() ? view_of(matrix, id, storages) : std::nullopt;
  if (!codes) return std::nullopt;
  form.codes = std::move(*codes);
  return form;
}

}  // namespace gw
