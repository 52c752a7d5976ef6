#include "format/call_check.h"

#include <algorithm>

#include "base/error.h"

namespace gw {
namespace {

struct Form {
  DType dtype;
  size_t rank;
};

bool has_forms(const Call& call, const std::vector<Form>& operands, Form result, size_t defined) {
  const auto matches = [](const TensorInfo& info, const Form& form) {
    return info.dtype == form.dtype && info.shape.size() == form.rank;
  };
  return std::ranges::equal(call.operands, operands, matches) && call.results.size() == 1 &&
         matches(call.results[0], result) && call.defines.size() == defined && call.bodies.empty();
}

bool is_scatter(const Call& call) {
  if (call.operands.size() < 3 || call.axis < 0) return false;
  const auto indices = std::span(call.operands).subspan(2);
  const TensorInfo& data = call.operands[0];
  if (call.axis + indices.size() > data.shape.size()) return false;
  const size_t index_rank = indices[0].shape.size();
  std::vector<Form> operands(call.operands.size(), {DType::I64, index_rank});
  operands[0] = {data.dtype, data.shape.size()};
  operands[1] = {data.dtype, data.shape.size() - indices.size() + index_rank};
  return has_forms(call, operands, operands[0], 0);
}

bool is_well_formed(const Call& call) {
  using enum DType;
  if (call.operands.empty()) return false;
  const Form first{call.operands[0].dtype, call.operands[0].shape.size()};
  switch (call.routine) {
    case Call::Routine::ReadSize: return has_forms(call, {{I64, 0}}, {I64, 0}, 1);
    case Call::Routine::SortAscending:
    case Call::Routine::SortDescending:
      return first.rank >= 1 && has_forms(call, {first}, {I64, first.rank}, 0);
    case Call::Routine::SuppressRanked:
      return has_forms(call, {{F32, 3}, {I64, 1}, {I64, 0}, {F32, 0}}, {Bool, 2}, 0);
    case Call::Routine::Suppress:
      return has_forms(call, {{F32, 3}, {F32, 3}, {I64, 0}, {F32, 0}}, {I64, 2}, 1) ||
             has_forms(call, {{F32, 3}, {F32, 3}, {I64, 0}, {F32, 0}, {F32, 0}}, {I64, 2}, 1);
    case Call::Routine::Fourier:
    case Call::Routine::InverseFourier:
      return first.rank >= 2 && (first.dtype == F32 || first.dtype == F64) &&
             (has_forms(call, {first}, first, 0) ||
              has_forms(call, {first, {first.dtype, 1}}, first, 0));
    case Call::Routine::Scatter: return is_scatter(call);
    case Call::Routine::If: return call.bodies.size() == 2;
    case Call::Routine::Loop: return call.bodies.size() == 1;
  }
  return false;
}

}  // namespace

void check_call(const Call& call) {
  if (!is_well_formed(call)) fail("the plan has a call whose operands don't suit its routine");
}

}  // namespace gw
