#include "codegen/cpu/dot.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

// Whether no two neighbouring weights, each times at most 255, can sum past 16 bits.
bool pairs_fit(const ConstantView& view) {
  constexpr int most = 32767 / 255;
  const std::span<const int8_t> weights = view.tensor.elements<int8_t>();
  for (size_t row = 0; row < view.rows.size(); row += 2) {
    if (view.rows[row + 1] == ConstantView::zero_row) continue;
    const auto fits = [&](int64_t column) {
      return std::abs(weights[view.rows[row] + column] + weights[view.rows[row + 1] + column]) <=
             most;
    };
    if (!std::ranges::all_of(view.columns, fits)) return false;
  }
  return true;
}

// The sums of the products of neighbouring i16 lanes, as i32.
Val sum_pairs(const Target& target, const Val& left, const Val& right) {
  const int lanes = left.lanes / 2;
  if (target.machine == "x86_64") {
    const char* name = lanes == 16  ? "x86.avx512.pmaddw.d.512"
                       : lanes == 8 ? "x86.avx2.pmadd.wd"
                                    : "x86.sse2.pmadd.wd";
    return call_intrinsic(name, {left, right}, DType::I32, lanes);
  }
  const Val products = cast(left, DType::I32) * cast(right, DType::I32);
  const auto every_other = [&](int first) {
    std::vector<int> picks(lanes);
    for (int lane = 0; lane < lanes; ++lane) picks[lane] = 2 * lane + first;
    return pick_lanes(products, products, picks);
  };
  return every_other(0) + every_other(1);
}

// LLVM would regroup a chain of integer sums into a tree, which needs more registers than there
// are.
Val pin(const Val& sums, const std::string& machine) {
  return sums.builder->define(
      sums.dtype, sums.lanes,
      fmt::format(R"(llvm.inline_asm has_side_effects "", "={0},0" {1} : ({2}) -> {2})",
                  machine == "x86_64" ? 'v' : 'w', sums.name, sums.type()));
}

}  // namespace

Dot choose_dot(const Frame& frame, std::span<const Products> parts, int64_t segments) {
  std::vector<ConstantView> views;
  for (const Products& part : parts) {
    for (const Formula& matrix : part.rhs) {
      if (part.dtype != DType::I32 || !matrix.plain_load()) return Dot::Plain;
      const std::optional<ConstantView> view = view_of(matrix, matrix.values[0], frame.storages);
      if (!view || view->tensor.dtype() != DType::I8) return Dot::Plain;
      views.push_back(view->padded(segments, 4));
    }
  }
  const Target& target = frame.target;
  if (target.has("avx512vnni") || target.has("avxvnni")) return Dot::Quads;
  if (target.has("dotprod")) return Dot::SignedQuads;
  return target.has("ssse3") && std::ranges::all_of(views, pairs_fit) ? Dot::NarrowQuads
                                                                      : Dot::Pairs;
}

int unit_of(Dot dot) { return dot == Dot::Plain ? 1 : dot == Dot::Pairs ? 2 : 4; }

DType left_type(Dot dot, DType sums) {
  return dot == Dot::Plain ? sums : dot == Dot::Pairs ? DType::I16 : DType::U8;
}

int spare_registers(Dot dot, int vectors) {
  switch (dot) {
    case Dot::Pairs: return 1;
    case Dot::NarrowQuads: return 2;
    case Dot::SignedQuads: return vectors + 1;
    default: return 0;
  }
}

Val zero_word(Builder& builder, int lanes) {
  return splat(builder.integer(DType::I8, -128), 4 * lanes);
}

Val load_left(Dot dot, const Pointer& from, int lanes) {
  if (dot == Dot::Plain) return splat(load(from), lanes);
  const Val word = reinterpret(load(from, {unit_of(dot)}), DType::I32);
  const Val words = reinterpret(splat(word, lanes), from.dtype);
  return dot == Dot::SignedQuads ? apply(Fn::Xor, {words, zero_word(*from.builder, lanes)}) : words;
}

Val load_right(Dot dot, const Pointer& from, int lanes) {
  const Val loaded = load(from, {lanes * unit_of(dot)});
  return dot == Dot::Pairs ? cast(loaded, DType::I16) : loaded;
}

Val add_dot(const Target& target, Dot dot, const Val& left, const Val& right, const Val& sums) {
  const int lanes = sums.lanes;
  switch (dot) {
    case Dot::Plain: return multiply_add(left, right, sums);
    case Dot::Pairs: return pin(sums + sum_pairs(target, left, right), target.machine);
    case Dot::Quads:
      return call_intrinsic(fmt::format("x86.avx512.vpdpbusd.{}", 32 * lanes), {sums, left, right},
                            DType::I32, lanes);
    case Dot::SignedQuads:
      return call_intrinsic("aarch64.neon.sdot", {sums, left, right}, DType::I32, lanes);
    case Dot::NarrowQuads: break;
  }
  const char* name = lanes == 16  ? "x86.avx512.pmaddubs.w.512"
                     : lanes == 8 ? "x86.avx2.pmadd.ub.sw"
                                  : "x86.ssse3.pmadd.ub.sw.128";
  const Val pairs = call_intrinsic(name, {left, right}, DType::I16, 2 * lanes);
  const Val ones = splat(sums.builder->integer(DType::I16, 1), 2 * lanes);
  return pin(sums + sum_pairs(target, pairs, ones), target.machine);
}

}  // namespace gw::codegen
