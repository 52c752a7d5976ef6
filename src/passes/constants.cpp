#include "passes/constants.h"

#include <algorithm>
#include <cstring>

#include "base/float_format.h"
#include "reference/interpreter.h"

namespace gw::passes {
namespace {

// Neighbouring views merge, so chains are short. The limit keeps a sweep linear on any graph.
constexpr size_t longest_view_chain = 8;

std::vector<Value> view_chain(Value value) {
  std::vector<Value> chain{value};
  while (is_view(chain.back()) && chain.size() <= longest_view_chain) {
    chain.push_back(chain.back().operand(0));
  }
  return chain;
}

// The binary digits of precision.
int digits(DType dtype) {
  switch (dtype) {
    case DType::Bool: return 1;
    case DType::F32: return 24;
    case DType::F64: return 53;
    default:
      return is_float(dtype) ? float_format(dtype).fraction_bits + 1
                             : bit_width(dtype) - (is_signed_integer(dtype) ? 1 : 0);
  }
}

}  // namespace

Value view_root(Value value) { return view_chain(value).back(); }

Value with_view_root(Value value, Value root) {
  const std::vector<Value> chain = view_chain(value);
  for (size_t i = chain.size() - 1; i-- > 0;) root = root.graph().add(chain[i].op(), {root});
  return root;
}

bool holds_every_value(DType wide, DType narrow) {
  if (is_float(narrow)) return is_float(wide) && byte_width(wide) > byte_width(narrow);
  const bool keeps_sign = !is_signed_integer(narrow) || is_signed_integer(wide) || is_float(wide);
  return keeps_sign && digits(wide) >= digits(narrow);
}

bool is_fixed(Value value) { return is_static(value.shape()) && is_static(sizes_in(value.op())); }

std::optional<Tensor> uniform_element(Value value) {
  const auto* root = view_root(value).as<Constant>();
  if (!root || root->tensor.count() == 0) return std::nullopt;
  const Tensor& tensor = root->tensor;
  const size_t width = byte_width(tensor.dtype());
  // Each element equals the next.
  if (std::memcmp(tensor.data(), tensor.data() + width, tensor.byte_size() - width) != 0) {
    return std::nullopt;
  }
  Tensor element(tensor.dtype(), {});
  std::memcpy(element.mutable_data(), tensor.data(), width);
  return element;
}

std::optional<double> uniform_number(Value value) {
  const std::optional<Tensor> element = uniform_element(value);
  return element ? std::optional(element->double_at(0)) : std::nullopt;
}

std::optional<KnownValue> KnownValue::of(Value value) {
  KnownValue known;
  known.chain_ = view_chain(value);
  if (!known.root().as<Constant>() && !known.root().as<Iota>()) return std::nullopt;
  if (!std::ranges::all_of(known.chain_, is_fixed)) return std::nullopt;
  return known;
}

int64_t KnownValue::peak_count() const {
  int64_t peak = 0;
  for (const Value value : chain_) peak = std::max(peak, value.count().constant());
  return peak;
}

int64_t KnownValue::replaceable_bytes(const Context& context) const {
  const auto* stored = root().as<Constant>();
  if (!stored) return 0;
  const bool is_shared =
      !std::ranges::all_of(chain_, [&](Value value) { return context.has_one_use(value); });
  if (is_shared && stored->tensor.count() > small_constant) return 0;
  return static_cast<int64_t>(stored->tensor.byte_size());
}

Tensor KnownValue::compute() const {
  Tensor tensor = fold(root().op(), {});
  for (size_t i = chain_.size() - 1; i-- > 0;) tensor = fold(chain_[i].op(), {&tensor, 1});
  return tensor;
}

}  // namespace gw::passes
