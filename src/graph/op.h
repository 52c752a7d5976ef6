// The primitive operations. Every other operator is a composition of these.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/dtype.h"
#include "base/size.h"
#include "base/tensor.h"

namespace gw {

struct Type {
  DType dtype;
  Shape shape;
  bool operator==(const Type&) const = default;
};
// Such as `f32[n, 3]`.
std::string to_string(const Type& type);

using Axes = std::vector<int>;
// first, first + 1, ... up to but not including `end`.
Axes axis_range(int first, int end);

// Scalar functions. Integer arithmetic wraps.
enum class Fn : uint8_t {
  Cast,  // As Tensor::set_double and Tensor::set_integer convert.
  Neg,
  Abs,
  Not,  // Logical on bool, bitwise on integers, as are And, Or and Xor.
  Sqrt,
  Exp,
  Log,
  Tanh,
  Erf,
  Sin,
  Cos,
  Asin,
  Acos,
  Atan,
  Floor,
  Ceil,
  Round,  // Ties to even.
  IsNan,
  Bits,  // The same bits as the other type of a pair: f32 and u32, or f64 and u64.
  Add,
  Sub,
  Mul,
  Div,  // Integers truncate. x / 0 is 0, and lowest / -1 wraps.
  Rem,  // Has the dividend's sign. For integers, x % 0 is 0.
  Pow,  // Floats only.
  Min,  // Min and Max give NaN if either operand is. Of two zeros they give either.
  Max,
  And,
  Or,
  Xor,
  ShiftLeft,  // Integers only. A count outside [0, bits) shifts every bit out.
  ShiftRight,
  Equal,
  Less,
  LessEqual,
  Select,  // (condition, if true, if false)
};
std::string_view to_string(Fn fn);
std::optional<Fn> parse_fn(std::string_view name);
int arity(Fn fn);

// Over no elements, Max gives -infinity or the lowest integer, and Min the opposite.
// On bool, Max is "any" and Min is "all".
enum class Reduction : uint8_t { Sum, Product, Max, Min };
std::string_view to_string(Reduction reduction);
// The function that takes in one more element.
Fn combiner(Reduction reduction);
// The result over no elements, as a scalar.
Tensor identity(Reduction reduction, DType dtype);

// How a window moves over the spatial axes of a channels-last tensor. One entry an axis.
struct Geometry {
  Dims window;
  Dims strides;
  Dims dilations;
  Shape before;  // Padding, >= 0.
  Shape after;
  bool operator==(const Geometry&) const = default;

  int rank() const { return static_cast<int>(window.size()); }
  // How many input positions a window spans along an axis.
  int64_t span(int axis) const { return (window[axis] - 1) * dilations[axis] + 1; }
};

struct Input {
  std::string name;
  Type type;
  bool operator==(const Input&) const = default;
};

struct Constant {
  Tensor tensor;
  bool operator==(const Constant&) const = default;
};

// i64[length]: 0, 1, 2...
struct Iota {
  Size length;
  bool operator==(const Iota&) const = default;
};

// An i64 scalar that holds a size.
struct SizeOf {
  Size size;
  bool operator==(const SizeOf&) const = default;
};

// All operands have the result's shape: broadcasts are explicit.
struct Pointwise {
  Fn fn;
  DType cast_to = DType::F32;  // Only Cast sets it.
  bool operator==(const Pointwise&) const = default;
};

struct Reshape {
  Shape shape;
  bool operator==(const Reshape&) const = default;
};

// Axis i of the result is axis perm[i] of the operand.
struct Transpose {
  Axes perm;
  bool operator==(const Transpose&) const = default;
};

// Keeps the rank. Each size of the operand is 1 or the result's, and may be either at run time.
struct Broadcast {
  Shape shape;
  bool operator==(const Broadcast&) const = default;
};

// Along each axis, result[i] = operand[start + i * step]. Steps may be negative, but not 0.
struct Slice {
  Shape starts;
  Shape shape;
  Dims steps;
  bool operator==(const Slice&) const = default;
};

// (data, scalar fill). The amounts are >= 0.
struct Pad {
  Shape before;
  Shape after;
  bool operator==(const Pad&) const = default;
};

struct Concat {
  int axis;
  bool operator==(const Concat&) const = default;
};

// (data, indices...). The k integer index tensors have one shape, and select along the k axes
// that start at `axis`, which that shape replaces. A negative index counts from the end, and one
// out of range is an error at run time.
struct Gather {
  int axis;
  bool operator==(const Gather&) const = default;
};

// The axes are ascending, and keep a size of 1.
struct Reduce {
  Reduction reduction;
  Axes axes;
  bool operator==(const Reduce&) const = default;
};

// Pooling of [batch, spatial..., channels]. Padding reads as the reduction's identity.
struct Window {
  Reduction reduction;
  Geometry geometry;
  bool operator==(const Window&) const = default;
};

// [batch..., m, k] x [batch..., k, n], or [rows..., k] x [k, n]. Here and in a Conv, both operands
// have the result's type, except that u8 times i8 gives i32.
struct MatMul {
  // F16, BF16 or I8, where a product of f32 may round its operands as far as that type would. Its
  // sums stay f32.
  std::optional<DType> operand_type = std::nullopt;
  // One that the model says it can do with, which counts only where the user asks for the model's.
  std::optional<DType> accepted_type = std::nullopt;
  bool operator==(const MatMul&) const = default;
};

// ([batch, spatial..., channels], [window..., channels / groups, filters]).
struct Conv {
  Geometry geometry;
  int64_t groups = 1;
  uint8_t fill = 0;  // What padding reads as. Only a u8 input may have another than 0.
  std::optional<DType> operand_type = std::nullopt;  // As a MatMul's.
  bool operator==(const Conv&) const = default;
};

// (data, updates, indices...). The data, with the updates written where a Gather of these indices
// would read, in row-major order. A reduction combines them with what is there.
struct Scatter {
  int axis;
  std::optional<Reduction> reduction;
  // A run may give the result the data's own memory, as nothing needs the old elements afterwards.
  // The indices are then i64, and there is no reduction.
  bool in_place = false;
  bool operator==(const Scatter&) const = default;
};

// Each element combined with all before it along an axis.
struct Scan {
  Reduction reduction;
  int axis;
  bool operator==(const Scan&) const = default;
};

// The first `count` of the i64 positions that put the last axis in order. Ties keep their order,
// and NaN is largest.
struct Sort {
  bool descending = false;
  Size count;
  bool operator==(const Sort&) const = default;
};

// (boxes f32[batch, n, 4], scores f32[batch, classes, n], limit i64[], most overlap f32[], and
// optionally a score to beat f32[]) -> i64[symbol, 3]. For each batch and class, it goes through
// the boxes that beat that score, from the highest, and keeps up to `limit` whose intersection over
// union with each kept one is at most the overlap. It lists their batch, class and position, and
// defines the symbol as their number. A box is two opposite corners. A NaN scores minus infinity.
struct Suppress {
  std::string symbol;
  bool operator==(const Suppress&) const = default;
};

// (signals [..., n, 1 or 2], and optionally a window [n]) -> [..., n, 2], in f32 or f64. The
// discrete Fourier transform of each real or complex signal times the window, computed in f64. An
// inverse one divides by n. A one-sided one gives only the first n / 2 + 1 terms.
struct Fourier {
  bool inverse = false;
  bool onesided = false;
  bool operator==(const Fourier&) const = default;
};

// Gives its operand, an i64 scalar, and defines a new symbol with that value for the nodes that
// follow. A negative value is an error at run time.
struct ReadSize {
  std::string symbol;
  bool operator==(const ReadSize&) const = default;
};

class Graph;

// What If and Loop have in common. Their own value means nothing: Part picks their results.
// A body may use the symbols around it. An input's size that is a plain symbol is bound on entry.
struct Control {
  std::vector<std::shared_ptr<const Graph>> bodies;
  std::vector<Type> results;
  // New symbols, each of which is a size of a result. The other sizes are checked at run time.
  std::vector<std::string> defines;
  bool operator==(const Control&) const = default;
};

// (bool scalar, arguments...). Runs the first of two bodies on the arguments if true, else the
// second.
struct If : Control {};

// (most trips i64[], go on bool[], carried..., captured...). The body takes (trip i64[],
// carried..., captured...) and gives (go on bool[], carried..., stacked...). The results are the
// last carried values, then the stacked ones with a new first axis for the trips. The last few of
// those may be `joined` along the first axis that they have, whose size may differ between trips.
struct Loop : Control {
  int carried = 0;
  int joined = 0;
  bool operator==(const Loop&) const = default;
};

// One result of an If or a Loop.
struct Part {
  int index;
  Type type;
  bool operator==(const Part&) const = default;
};

using Op = std::variant<Input, Constant, Iota, SizeOf, Pointwise, Reshape, Transpose, Broadcast,
                        Slice, Pad, Concat, Gather, Reduce, Window, MatMul, Conv, Scatter, Scan,
                        Sort, Suppress, Fourier, ReadSize, If, Loop, Part>;

// Whether the op is a MatMul or a Conv.
bool is_product(const Op& op);
// A product's `operand_type`. Other ops have none, and stay as they are.
std::optional<DType> operand_type_of(const Op& op);
Op with_operand_type(Op op, std::optional<DType> type);
// The `operand_type` for operands that are widened from `dtype`: nothing unless it is a 16-bit
// float.
std::optional<DType> as_operand_type(DType dtype);

// The common part of an If or a Loop, or null.
const Control* control_of(const Op& op);
Control* control_of(Op& op);
// The symbols that an op defines for the nodes after it.
std::vector<std::string> symbols_defined_by(const Op& op);

// The text form's spelling. A pointwise op goes by its function's name.
std::string_view op_name(const Op& op);
// Every size that the op itself holds.
Shape sizes_in(const Op& op);

}  // namespace gw
