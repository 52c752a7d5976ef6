// What a kernel computes at one point of a loop nest: loads, scalar functions and stores, with
// every view composed into index arithmetic.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/op.h"

namespace gw {

// Indices are symbols too. This control character keeps their names apart from a model's sizes.
inline constexpr char index_prefix = '\x1f';
inline bool is_index_name(const std::string& name) { return name.starts_with(index_prefix); }
bool mentions_index(const Size& size);

struct Axis {
  std::string index;
  Size extent;
};

// One loop position, such as a matmul's row, written as mixed-radix digits so that the offsets
// stay affine. The last axis varies fastest, and is the one that vector lanes run along.
using Coordinate = std::vector<Axis>;
Size extent_of(const Coordinate& coordinate);
void move_to_end(Coordinate& coordinate, int axis);

using ExprId = int;

struct Load {
  int storage;
  Size offset;  // In elements.
};

struct Literal {
  Tensor scalar;
};

struct IndexValue {
  Size value;
};

struct Apply {
  Fn fn;
  std::vector<ExprId> operands;
};

// `inside` where margin >= 0, and `outside` elsewhere. Only the chosen one may be evaluated.
struct Guard {
  Size margin;
  ExprId inside;
  ExprId outside;
};

// `body` with the symbol set to the value of `index`, which is a fault unless in [-extent, extent).
struct Lookup {
  ExprId index;
  Size extent;
  std::string symbol;
  ExprId body;
};

// One of the values that the stage's anchor supplies at this point.
struct AnchorResult {
  int number;
};

// Operands come before their users.
struct Expr {
  DType dtype;
  std::variant<Load, Literal, IndexValue, Apply, Guard, Lookup, AnchorResult> form;

  template <typename Form>
  const Form* as() const {
    return std::get_if<Form>(&form);
  }
};
std::vector<ExprId> operands_of(const Expr& expr);

struct Store {
  int storage;
  Size offset;
  ExprId value;
  bool per_row = false;  // In a reduction: once for each row, not for each element.
};

struct Formula {
  std::vector<Coordinate> coordinates;
  std::vector<Expr> exprs;
  std::vector<ExprId> values;  // What the anchor reads.
  std::vector<Store> stores;

  Size extent(int coordinate) const { return extent_of(coordinates[coordinate]); }
  const Axis& lane_axis(int coordinate) const { return coordinates[coordinate].back(); }
  ExprId add(Expr expr);
  // The load that is the formula's first value, if that is all there is to it.
  const Load* plain_load() const { return exprs[values[0]].as<Load>(); }
};

// Every offset, margin and index value.
void for_each_size(Formula& formula, const std::function<void(Size&)>& visit);

// How much `size` grows with each step of an index. Nothing if that isn't the same for all steps.
std::optional<Size> stride_along(const Size& size, const std::string& index);

// An expression's own offset, margin or index value, or null.
const Size* size_of(const Expr& expr);

// For each expression, whether it depends on an index, also through the symbols of lookups other
// than `held`.
std::vector<bool> varying_along(const Formula& formula, const std::string& index,
                                const Lookup* held = nullptr);
// The formula's values, and those that it stores.
std::vector<ExprId> roots_of(const Formula& formula);
// For each expression, whether one of `roots` needs it.
std::vector<bool> needed_by(const Formula& formula, const std::vector<ExprId>& roots);

}  // namespace gw
