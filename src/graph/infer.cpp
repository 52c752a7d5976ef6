#include "graph/infer.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "graph/control.h"

namespace gw {
namespace {

using Kind = Requirement::Kind;

bool accepts(Fn fn, DType dtype) {
  if (is_only_stored(dtype)) return fn == Fn::Cast || fn == Fn::Select;
  if (fn >= Fn::Sqrt && fn <= Fn::IsNan) return is_float(dtype);
  switch (fn) {
    case Fn::Pow: return is_float(dtype);
    case Fn::Bits: return partner_in_bits(dtype).has_value();
    case Fn::ShiftLeft:
    case Fn::ShiftRight: return is_integer(dtype);
    case Fn::Not:
    case Fn::And:
    case Fn::Or:
    case Fn::Xor: return !is_float(dtype);
    case Fn::Cast:
    case Fn::Min:
    case Fn::Max:
    case Fn::Equal:
    case Fn::Select: return true;
    default: return dtype != DType::Bool;
  }
}

class Inference {
 public:
  Inference(const Op& op, std::span<const Type> operands) : name_(op_name(op)), in_(operands) {}
  std::vector<Requirement> requirements;

  Type operator()(const Input& input) {
    expect_operands(0);
    return {input.type.dtype, nonnegative(input.type.shape)};
  }

  Type operator()(const Constant& constant) {
    expect_operands(0);
    return {constant.tensor.dtype(), to_shape(constant.tensor.dims())};
  }

  Type operator()(const Iota& iota) {
    expect_operands(0);
    return {DType::I64, nonnegative({iota.length})};
  }

  Type operator()(const SizeOf& /*size*/) {
    expect_operands(0);
    return {DType::I64, {}};
  }

  Type operator()(const Pointwise& pointwise) {
    const Fn fn = pointwise.fn;
    expect_operands(arity(fn));
    const Type& last = in_.back();
    for (const Type& operand : in_) {
      if (operand.shape != last.shape) mismatch("the same sizes", operand, last);
    }
    if (fn == Fn::Select && in_[0].dtype != DType::Bool) {
      fail("select needs a bool condition, but got {}", to_string(in_[0]));
    }
    if (in_.size() > 1) expect_same_dtype(in_[in_.size() - 2], last);
    expect_accepted(fn, last.dtype);
    const bool tests = fn == Fn::IsNan || (fn >= Fn::Equal && fn <= Fn::LessEqual);
    if (tests) return {DType::Bool, last.shape};
    if (fn == Fn::Bits) return {partner_in_bits(last.dtype).value(), last.shape};
    return {fn == Fn::Cast ? pointwise.cast_to : last.dtype, last.shape};
  }

  Type operator()(const Reshape& reshape) {
    expect_operands(1);
    if (!can_hold(Kind::Equal, product(in_[0].shape), product(reshape.shape))) {
      fail("can't reshape {} to {}", to_string(in_[0].shape), to_string(reshape.shape));
    }
    return {in_[0].dtype, nonnegative(reshape.shape)};
  }

  Type operator()(const Transpose& transpose) {
    expect_operands(1);
    expect_one_an_axis(transpose.perm.size());
    Axes sorted = transpose.perm;
    std::ranges::sort(sorted);
    expect_ascending_axes(sorted);
    Shape shape;
    for (const int axis : transpose.perm) shape.push_back(in_[0].shape[axis]);
    return {in_[0].dtype, shape};
  }

  Type operator()(const Broadcast& broadcast) {
    expect_operands(1);
    expect_one_an_axis(broadcast.shape.size());
    for (size_t axis = 0; axis < rank(); ++axis) {
      if (!can_hold(Kind::BroadcastsTo, in_[0].shape[axis], broadcast.shape[axis])) {
        fail("can't broadcast {} to {}", to_string(in_[0].shape), to_string(broadcast.shape));
      }
    }
    return {in_[0].dtype, nonnegative(broadcast.shape)};
  }

  Type operator()(const Slice& slice) {
    expect_operands(1);
    for (const size_t count : {slice.starts.size(), slice.shape.size(), slice.steps.size()}) {
      expect_one_an_axis(count);
    }
    for (size_t axis = 0; axis < rank(); ++axis) {
      if (slice.steps[axis] == 0) fail("a slice's step can't be 0");
      const Size& start = slice.starts[axis];
      const Size last = start + (slice.shape[axis] - 1) * slice.steps[axis];
      const auto& [low, high] =
          slice.steps[axis] > 0 ? std::pair(start, last) : std::pair(last, start);
      if (!within(low, high, in_[0].shape[axis], slice.shape[axis])) {
        fail("a slice from {} to {} is outside axis {} of {}", to_string(start), to_string(last),
             axis, to_string(in_[0].shape));
      }
    }
    return {in_[0].dtype, nonnegative(slice.shape)};
  }

  Type operator()(const Pad& pad) {
    expect_operands(2);
    expect_one_an_axis(nonnegative(pad.before).size());
    expect_one_an_axis(nonnegative(pad.after).size());
    expect_same_dtype(in_[0], in_[1]);
    if (!in_[1].shape.empty()) fail("pad needs a scalar fill, but got {}", to_string(in_[1]));
    Type type = in_[0];
    for (size_t axis = 0; axis < rank(); ++axis) {
      type.shape[axis] += pad.before[axis] + pad.after[axis];
    }
    return type;
  }

  Type operator()(const Concat& concat) {
    if (in_.empty()) fail("concat needs an operand");
    expect_ascending_axes({concat.axis});
    Type type = in_[0];
    for (const Type& operand : in_.subspan(1)) {
      expect_same_dtype(in_[0], operand);
      if (operand.shape.size() != rank()) mismatch("the same rank", in_[0], operand);
      for (size_t axis = 0; axis < rank(); ++axis) {
        if (axis == concat.axis) {
          type.shape[axis] += operand.shape[axis];
        } else if (!can_hold(Kind::Equal, operand.shape[axis], type.shape[axis])) {
          mismatch("the same sizes off its axis", in_[0], operand);
        }
      }
    }
    return type;
  }

  Type operator()(const Gather& gather) {
    if (in_.size() < 2) fail("gather needs data and indices");
    const int end = gather.axis + static_cast<int>(in_.size()) - 1;
    expect_ascending_axes({gather.axis});
    expect_ascending_axes({end - 1});
    for (const Type& indices : in_.subspan(1)) {
      if (!is_integer(indices.dtype))
        fail("gather needs integer indices, but got {}", to_string(indices));
      if (indices.shape != in_[1].shape) mismatch("indices of the same sizes", in_[1], indices);
    }
    const Shape& data = in_[0].shape;
    Shape shape(data.begin(), data.begin() + gather.axis);
    shape.insert(shape.end(), in_[1].shape.begin(), in_[1].shape.end());
    shape.insert(shape.end(), data.begin() + end, data.end());
    return {in_[0].dtype, shape};
  }

  Type operator()(const Reduce& reduce) {
    expect_operands(1);
    expect_ascending_axes(reduce.axes);
    expect_accepted(combiner(reduce.reduction), in_[0].dtype);
    Type type = in_[0];
    for (const int axis : reduce.axes) type.shape[axis] = 1;
    return type;
  }

  Type operator()(const Window& window) {
    expect_operands(1);
    expect_accepted(combiner(window.reduction), in_[0].dtype);
    return windowed(window.geometry);
  }

  Type operator()(const MatMul& matmul) {
    const DType dtype = product_type(matmul.operand_type);
    const Shape& lhs = in_[0].shape;
    const Shape& rhs = in_[1].shape;
    const bool batches_match = rhs.size() == lhs.size() && rhs.size() > 2 &&
                               std::equal(lhs.begin(), lhs.end() - 2, rhs.begin());
    if (lhs.size() < 2 || (rhs.size() != 2 && !batches_match)) {
      mismatch("matrices with the same batch sizes", in_[0], in_[1]);
    }
    if (!can_hold(Kind::Equal, lhs.back(), rhs[rhs.size() - 2])) {
      mismatch("the same inner size", in_[0], in_[1]);
    }
    Type type{dtype, lhs};
    type.shape.back() = rhs.back();
    return type;
  }

  Type operator()(const Conv& conv) {
    Type type{product_type(conv.operand_type), windowed(conv.geometry).shape};
    if (conv.fill != 0 && in_[0].dtype != DType::U8) fail("only a conv of u8 may have a fill");
    const Shape& weights = in_[1].shape;
    if (weights.size() != rank() || !is_static(weights) ||
        Shape(weights.begin(), weights.end() - 2) != to_shape(conv.geometry.window)) {
      fail("conv needs weights of fixed sizes for a window of [{}], but got {}",
           fmt::join(conv.geometry.window, ", "), to_string(in_[1]));
    }
    if (conv.groups < 1 || weights.back().constant() % conv.groups != 0) {
      fail("{} filters don't divide into {} groups", to_string(weights.back()), conv.groups);
    }
    const Size channels = weights[rank() - 2] * conv.groups;
    if (!can_hold(Kind::Equal, in_[0].shape.back(), channels)) {
      fail("the weights expect {} input channels, but the input has {}", to_string(channels),
           to_string(in_[0].shape.back()));
    }
    type.shape.back() = weights.back();
    return type;
  }

  Type operator()(const Scatter& scatter) {
    if (in_.size() < 3) fail("scatter needs data, updates and indices");
    std::vector<Type> picks(in_.begin(), in_.end());
    picks.erase(picks.begin() + 1);
    const Shape picked = infer(Gather{scatter.axis}, picks).type.shape;
    expect_same_dtype(in_[0], in_[1]);
    const auto is_wide = [](const Type& type) { return type.dtype == DType::I64; };
    if (scatter.in_place &&
        (scatter.reduction || !std::all_of(in_.begin() + 2, in_.end(), is_wide)))
      fail("a scatter in place needs i64 indices and no reduction");
    if (scatter.reduction) expect_accepted(combiner(*scatter.reduction), in_[0].dtype);
    const auto agree = [&](const Size& lhs, const Size& rhs) {
      return can_hold(Kind::Equal, lhs, rhs);
    };
    if (!std::ranges::equal(in_[1].shape, picked, agree)) {
      fail("scatter needs updates of the sizes {}, but got {}", to_string(picked),
           to_string(in_[1]));
    }
    return in_[0];
  }

  Type operator()(const Scan& scan) {
    expect_operands(1);
    expect_ascending_axes({scan.axis});
    expect_accepted(combiner(scan.reduction), in_[0].dtype);
    return in_[0];
  }

  Type operator()(const Sort& sort) {
    expect_operands(1);
    expect_ascending_axes({0});
    Shape shape = in_[0].shape;
    if (!can_hold(Kind::AtMost, sort.count, shape.back()))
      fail("sort can't take the first {} of {}", to_string(sort.count), to_string(in_[0]));
    shape.back() = nonnegative({sort.count})[0];
    return {DType::I64, shape};
  }

  Type operator()(const Suppress& suppress) {
    if (in_.size() != 5) expect_operands(4);
    const Shape& scores = in_[1].shape;
    if (scores.size() != 3) fail("suppress needs scores of rank 3, but got {}", to_string(in_[1]));
    expect_type(0, {DType::F32, {scores[0], scores[2], 4}});
    expect_type(1, {DType::F32, scores});
    expect_type(2, {DType::I64, {}});
    for (size_t position = 3; position < in_.size(); ++position)
      expect_type(position, {DType::F32, {}});
    return {DType::I64, {Size::symbol(suppress.symbol), 3}};
  }

  Type operator()(const Fourier& fourier) {
    if (in_.size() != 2) expect_operands(1);
    Type type = in_[0];
    if ((type.dtype != DType::F32 && type.dtype != DType::F64) || rank() < 2 ||
        (type.shape.back() != 1 && type.shape.back() != 2)) {
      fail("fourier needs rows of f32 or f64 with 1 or 2 parts, but got {}", to_string(type));
    }
    Size& length = type.shape[rank() - 2];
    if (in_.size() == 2) expect_type(1, {type.dtype, {length}});
    if (fourier.onesided) length = floor_div(length, 2) + 1;
    type.shape.back() = 2;
    return type;
  }

  Type operator()(const ReadSize& /*read*/) {
    expect_operands(1);
    expect_type(0, {DType::I64, {}});
    return in_[0];
  }

  Type operator()(const If& branch) {
    check_control(branch, in_);
    return {DType::Bool, {}};
  }

  Type operator()(const Loop& loop) {
    check_control(loop, in_);
    return {DType::Bool, {}};
  }

  Type operator()(const Part& part) {
    expect_operands(1);
    return part.type;
  }

 private:
  void expect_type(size_t position, const Type& type) const {
    if (in_[position] != type) {
      fail("{} needs {} as operand {}, but got {}", name_, to_string(type), position,
           to_string(in_[position]));
    }
  }

  size_t rank() const { return in_[0].shape.size(); }

  // False if the sizes are constants that break the rule. Symbolic sizes are checked at run time.
  bool can_hold(Kind kind, const Size& lhs, const Size& rhs) {
    if (lhs == rhs || (kind == Kind::BroadcastsTo && lhs == 1)) return true;
    if (lhs.is_constant() && rhs.is_constant()) {
      return kind == Kind::AtMost && lhs.constant() < rhs.constant();
    }
    requirements.push_back({kind, lhs, rhs, {}});
    return true;
  }

  // Whether 0 <= low and high < extent can hold. Neither matters if `count` is 0.
  bool within(const Size& low, const Size& high, const Size& extent, const Size& count) {
    if (provably_nonnegative(low) && provably_at_most(high + 1, extent)) return true;
    // An empty range has high < low, so here the plain bound, which reads better, is enough.
    if (provably_nonnegative(low) && provably_at_most(low, extent)) {
      return can_hold(Kind::AtMost, high + 1, extent);
    }
    const Size any = min(count, 1);
    return can_hold(Kind::AtMost, 0, any * low) &&
           can_hold(Kind::AtMost, any * (high + 1), any * extent);
  }

  Shape nonnegative(Shape shape) {
    for (const Size& size : shape) {
      if (!can_hold(Kind::AtMost, 0, size))
        fail("{} can't take the size {}", name_, to_string(size));
    }
    return shape;
  }

  Type windowed(const Geometry& geometry) {
    const size_t spatial = geometry.window.size();
    if (spatial == 0 || rank() != spatial + 2) {
      fail("a {}-D {} needs an input of rank {}, but got {}", spatial, name_, spatial + 2,
           to_string(in_[0]));
    }
    for (const size_t count :
         {geometry.strides.size(), geometry.dilations.size(), nonnegative(geometry.before).size(),
          nonnegative(geometry.after).size()}) {
      if (count != spatial)
        fail("{} needs strides, dilations and padding for {} axes", name_, spatial);
    }
    Type type = in_[0];
    for (int axis = 0; axis < geometry.rank(); ++axis) {
      if (geometry.window[axis] < 1 || geometry.strides[axis] < 1 || geometry.dilations[axis] < 1) {
        fail("{} needs a window, strides and dilations of at least 1", name_);
      }
      const Size padded = type.shape[axis + 1] + geometry.before[axis] + geometry.after[axis];
      const Size span = Size(geometry.window[axis] - 1) * geometry.dilations[axis] + 1;
      if (!can_hold(Kind::AtMost, span, padded)) {
        fail("a window that spans {} doesn't fit a padded size of {}", to_string(span),
             to_string(padded));
      }
      type.shape[axis + 1] = floor_div(padded - span, geometry.strides[axis]) + 1;
    }
    return type;
  }

  void expect_operands(size_t count) const {
    if (in_.size() != count) fail("{} takes {} operands, but got {}", name_, count, in_.size());
  }

  DType product_type(std::optional<DType> operand_type) const {
    expect_operands(2);
    if (operand_type && (in_[0].dtype != DType::F32 ||
                         (operand_type != DType::I8 && !as_operand_type(*operand_type)))) {
      fail("a {} of {} can't round its operands to {}", name_, to_string(in_[0].dtype),
           to_string(*operand_type));
    }
    if (in_[0].dtype == DType::U8 && in_[1].dtype == DType::I8) return DType::I32;
    expect_same_dtype(in_[0], in_[1]);
    expect_accepted(Fn::Mul, in_[0].dtype);
    return in_[0].dtype;
  }

  void expect_accepted(Fn fn, DType dtype) const {
    if (!accepts(fn, dtype)) fail("{} doesn't take {} elements", name_, long_name(dtype));
  }

  void expect_same_dtype(const Type& lhs, const Type& rhs) const {
    if (lhs.dtype != rhs.dtype) mismatch("the same element type", lhs, rhs);
  }

  void expect_one_an_axis(size_t count) const {
    if (count != rank()) {
      fail("{} needs one entry for each axis of {}, but got {}", name_, to_string(in_[0]), count);
    }
  }

  void expect_ascending_axes(const Axes& axes) const {
    int previous = -1;
    for (const int axis : axes) {
      if (axis <= previous || axis >= static_cast<int>(rank())) {
        fail("{} got a repeated or invalid axis {} for {}", name_, axis, to_string(in_[0]));
      }
      previous = axis;
    }
  }

  [[noreturn]] void mismatch(std::string_view need, const Type& lhs, const Type& rhs) const {
    fail("{} needs {}, but got {} and {}", name_, need, to_string(lhs), to_string(rhs));
  }

  std::string_view name_;
  std::span<const Type> in_;
};

}  // namespace

Inferred infer(const Op& op, std::span<const Type> operands) {
  Inference inference(op, operands);
  Type type = std::visit(inference, op);
  // These two take their sizes from elsewhere, and must keep them.
  if (!std::holds_alternative<Input>(op) && !std::holds_alternative<Part>(op))
    std::ranges::transform(type.shape, type.shape.begin(), kept_small);
  return {std::move(type), std::move(inference.requirements)};
}

}  // namespace gw
