// Scalar functions, and the reductions that repeat them.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "base/error.h"
#include "reference/lanes.h"
#include "reference/ops.h"

namespace gw::reference {
namespace {

// Each of these calls `use` with `fn` as a function of two lanes, so that the loop in `use` is
// compiled for that function alone. Unary functions ignore their second argument.

template <typename Use>
void with_float_function(Fn fn, const Use& use) {
  switch (fn) {
    case Fn::Neg: return use([](double x, double) { return -x; });
    case Fn::Abs: return use([](double x, double) { return std::abs(x); });
    case Fn::Sqrt: return use([](double x, double) { return std::sqrt(x); });
    case Fn::Exp: return use([](double x, double) { return std::exp(x); });
    case Fn::Log: return use([](double x, double) { return std::log(x); });
    case Fn::Tanh: return use([](double x, double) { return std::tanh(x); });
    case Fn::Erf: return use([](double x, double) { return std::erf(x); });
    case Fn::Sin: return use([](double x, double) { return std::sin(x); });
    case Fn::Cos: return use([](double x, double) { return std::cos(x); });
    case Fn::Asin: return use([](double x, double) { return std::asin(x); });
    case Fn::Acos: return use([](double x, double) { return std::acos(x); });
    case Fn::Atan: return use([](double x, double) { return std::atan(x); });
    case Fn::Floor: return use([](double x, double) { return std::floor(x); });
    case Fn::Ceil: return use([](double x, double) { return std::ceil(x); });
    case Fn::Round: return use([](double x, double) { return std::nearbyint(x); });
    case Fn::IsNan: return use([](double x, double) { return std::isnan(x); });
    case Fn::Add: return use(std::plus<double>());
    case Fn::Sub: return use(std::minus<double>());
    case Fn::Mul: return use(std::multiplies<double>());
    case Fn::Div: return use(std::divides<double>());
    case Fn::Rem: return use([](double x, double y) { return std::fmod(x, y); });
    case Fn::Pow: return use([](double x, double y) { return std::pow(x, y); });
    case Fn::Min: return use([](double x, double y) { return x < y || std::isnan(x) ? x : y; });
    case Fn::Max: return use([](double x, double y) { return x > y || std::isnan(x) ? x : y; });
    default: fail_internally("{} doesn't take floats", to_string(fn));
  }
}

template <typename Lane>
Lane negated(Lane x) {
  return static_cast<Lane>(0 - static_cast<uint64_t>(x));
}

template <typename Lane>
Lane quotient(Lane x, Lane y) {
  if (y == 0) return 0;
  return std::is_signed_v<Lane> && y == Lane(-1) ? negated(x) : x / y;
}

// Sums and products are unsigned, so that they wrap. Narrower types wrap when they are stored.
template <typename Lane, typename Use>
void with_integer_function(Fn fn, const Use& use) {
  switch (fn) {
    case Fn::Neg: return use([](Lane x, Lane) { return negated(x); });
    case Fn::Abs: return use([](Lane x, Lane) { return x < 1 ? negated(x) : x; });
    case Fn::Not: return use([](Lane x, Lane) { return ~x; });
    case Fn::Add: return use(std::plus<uint64_t>());
    case Fn::Sub: return use(std::minus<uint64_t>());
    case Fn::Mul: return use(std::multiplies<uint64_t>());
    case Fn::Div: return use([](Lane x, Lane y) { return quotient(x, y); });
    case Fn::Rem:
      return use([](Lane x, Lane y) {
        return y == 0 ? 0 : x - static_cast<uint64_t>(quotient(x, y)) * y;
      });
    case Fn::Min: return use([](Lane x, Lane y) { return std::min(x, y); });
    case Fn::Max: return use([](Lane x, Lane y) { return std::max(x, y); });
    case Fn::And: return use(std::bit_and<Lane>());
    case Fn::Or: return use(std::bit_or<Lane>());
    case Fn::Xor: return use(std::bit_xor<Lane>());
    case Fn::ShiftLeft:
      return use([](uint64_t x, uint64_t count) { return count < 64 ? x << count : 0; });
    case Fn::ShiftRight:
      return use([](Lane x, uint64_t count) { return count < 64 ? x >> count : x >> 63 >> 1; });
    default: fail_internally("{} doesn't take integers", to_string(fn));
  }
}

// to = fn(to, from), along a run.
template <typename Lane>
void update(Fn fn, const Run& run, const Lane* from, Lane* to) {
  const auto loop = [run, from, to](const auto& function) {
    for (int64_t i = 0; i < run.length; ++i) {
      Lane& target = to[run.to + i * run.to_step];
      target = static_cast<Lane>(function(target, from[run.from + i * run.from_step]));
    }
  };
  if (fn == Fn::Equal) return loop(std::equal_to<Lane>());
  if (fn == Fn::Less) return loop(std::less<Lane>());
  if (fn == Fn::LessEqual) return loop(std::less_equal<Lane>());
  if constexpr (std::is_floating_point_v<Lane>) {
    with_float_function(fn, loop);
  } else {
    with_integer_function<Lane>(fn, loop);
  }
}

template <typename Lane>
void apply_in_chunks(Fn fn, Operands operands, Tensor& result) {
  constexpr int64_t chunk = 512;
  std::array<std::array<Lane, chunk>, 3> lanes{};
  // The second operand's lanes stay 0, and logical not is `x == 0`.
  if (fn == Fn::Not && result.dtype() == DType::Bool) fn = Fn::Equal;
  for (int64_t first = 0; first < result.count(); first += chunk) {
    const int64_t length = std::min(chunk, result.count() - first);
    for (size_t position = 0; position < operands.size(); ++position) {
      load(operands[position], first, std::span(lanes[position]).first(length));
    }
    if (fn == Fn::Select) {
      for (int64_t i = 0; i < length; ++i) lanes[0][i] = lanes[lanes[0][i] != 0 ? 1 : 2][i];
    } else {
      update(fn, {length, 0, 1, 0, 1}, lanes[1].data(), lanes[0].data());
    }
    store<Lane>(std::span(lanes[0]).first(length), result, first);
  }
}

// Reduces `operand` into `result` along the runs that `walk` passes to its argument.
template <typename Walk>
void accumulate(Reduction reduction, const Tensor& operand, Tensor& result, const Walk& walk) {
  with_lane(operand.dtype(), [&]<typename Lane>(Lane start) {
    load(identity(reduction, operand.dtype()), 0, std::span(&start, 1));
    std::vector<Lane> totals(result.count(), start);
    const Tensor wide = convert(operand, lane_dtype<Lane>);
    const Fn fn = combiner(reduction);
    walk([&](const Run& run) { update(fn, run, wide.elements<Lane>().data(), totals.data()); });
    store<Lane>(totals, result, 0);
  });
}

}  // namespace

void apply(Fn fn, Operands operands, Tensor& result) {
  with_lane(operands.back().dtype(),
            [&]<typename Lane>(Lane /*zero*/) { apply_in_chunks<Lane>(fn, operands, result); });
}

void reduce(Reduction reduction, const Tensor& operand, Tensor& result) {
  accumulate(reduction, operand, result, [&](const auto& take_in) {
    for_each_run(operand.dims(), dense(operand.dims()), repeating(result.dims()), take_in);
  });
}

void scan(Reduction reduction, int axis, const Tensor& operand, Tensor& result) {
  const int64_t length = operand.dims()[axis];
  const int64_t inner = element_count(std::span(operand.dims()).subspan(axis + 1));
  with_lane(operand.dtype(), [&]<typename Lane>(Lane /*zero*/) {
    std::vector<Lane> totals(result.count());
    load<Lane>(operand, 0, totals);
    for (int64_t first = 0; first < result.count(); first += length * inner) {
      update(combiner(reduction), {(length - 1) * inner, first, 1, first + inner, 1}, totals.data(),
             totals.data());
    }
    store<Lane>(totals, result, 0);
  });
}

void scatter(const Scatter& op, Operands operands, Tensor& result) {
  const std::span<const int64_t> dims = result.dims();
  const Operands indices = operands.subspan(2);
  const int64_t inner = element_count(dims.subspan(op.axis + indices.size()));
  const int64_t block = element_count(dims.subspan(op.axis));
  with_lane(result.dtype(), [&]<typename Lane>(Lane /*zero*/) {
    std::vector<Lane> elements(result.count());
    load<Lane>(operands[0], 0, elements);
    const Tensor updates = convert(operands[1], lane_dtype<Lane>);
    const Lane* from = updates.elements<Lane>().data();
    const Dims rows = updates.count() == 0
                          ? Dims()
                          : indexed_rows(indices, dims.subspan(op.axis, indices.size()));
    for (int64_t outer = 0; outer < element_count(dims.first(op.axis)); ++outer) {
      for (const int64_t row : rows) {
        Lane* to = elements.data() + outer * block + row * inner;
        if (op.reduction) update(combiner(*op.reduction), {inner, 0, 1, 0, 1}, from, to);
        if (!op.reduction) std::copy_n(from, inner, to);
        from += inner;
      }
    }
    store<Lane>(elements, result, 0);
  });
}

void pool(Reduction reduction, const Taps& taps, const Tensor& operand, Tensor& result) {
  const int64_t channels = result.dims().back();
  accumulate(reduction, operand, result, [&](const auto& take_in) {
    Dims pixels;
    for (int64_t output = 0; output * channels < result.count(); ++output) {
      pixels.clear();
      taps.append(output, pixels);
      for (const int64_t pixel : pixels) {
        if (pixel != Taps::padding) take_in({channels, pixel * channels, 1, output * channels, 1});
      }
    }
  });
}

}  // namespace gw::reference
