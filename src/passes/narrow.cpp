#include "passes/narrow.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/overloaded.h"
#include "graph/builder.h"
#include "ops/indexing.h"

namespace gw::passes {
namespace {

// A reshape may have merged the wanted axis with others. So the axis is [before, extent, after],
// of whose middle `length` positions are wanted.
struct Span {
  int axis;
  Size before;
  Size extent;
  Size after;
  Size start;
  Size length;
  bool operator==(const Span&) const = default;

  Span along(int other) const { return {other, before, extent, after, start, length}; }
  Shape narrowed(Shape shape) const {
    shape[axis] = before * length * after;
    return shape;
  }
};
// Nothing for an operand that is needed whole.
using Spans = std::vector<std::optional<Span>>;

std::optional<Spans> through_reshape(Value value, const Span& span) {
  const std::span to(value.shape());
  const std::span from(value.operand(0).shape());
  const Size outer = product(to.first(span.axis)) * span.before;
  const Size inner = product(to.subspan(span.axis + 1)) * span.after;
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    const Size others = product(from.first(axis));
    const Size rest = product(from.subspan(axis + 1));
    if (others == 0 || rest == 0) break;
    const std::optional<Size> before = exact_div(outer, others);
    const std::optional<Size> after = exact_div(inner, rest);
    if (before && after && *before * span.extent * *after == from[axis])
      return Spans{Span{axis, *before, span.extent, *after, span.start, span.length}};
  }
  return std::nullopt;
}

Spans through_gather(Value value, const Span& span) {
  const int first = value.as<Gather>()->axis;
  const int picked_rank = value.operand(1).rank();
  const int indexed = static_cast<int>(value.operands().size()) - 1;
  Spans spans(value.operands().size());
  if (span.axis < first) {
    spans[0] = span;
  } else if (span.axis >= first + picked_rank) {
    spans[0] = span.along(span.axis - picked_rank + indexed);
  } else {
    std::fill(spans.begin() + 1, spans.end(), span.along(span.axis - first));
  }
  return spans;
}

// What each operand has to give. Nothing if the op mixes the positions along the axis.
std::optional<Spans> operand_spans(Value value, const Span& span) {
  using Result = std::optional<Spans>;
  const int axis = span.axis;
  const auto all_if = [&](bool is_apart) {
    return is_apart ? Result(Spans(value.operands().size(), span)) : std::nullopt;
  };
  const Overloaded cases{
      [&](const Pointwise&) { return all_if(true); },
      [&](const Concat& concat) { return all_if(concat.axis != axis); },
      [&](const Reduce& reduce) { return all_if(std::ranges::count(reduce.axes, axis) == 0); },
      [&](const Slice& slice) { return all_if(slice.starts[axis] == 0 && slice.steps[axis] == 1); },
      [&](const Reshape&) { return through_reshape(value, span); },
      [&](const Gather&) { return Result(through_gather(value, span)); },
      [&](const Transpose& order) { return Result(Spans{span.along(order.perm[axis])}); },
      [&](const Broadcast&) {
        return value.operand(0).size(axis) == 1 ? Result(Spans(1)) : all_if(true);
      },
      [&](const MatMul&) {
        const bool is_batch = axis < value.operand(1).rank() - 2;
        if (is_batch || axis == value.rank() - 1) return all_if(is_batch);
        return Result(Spans{span, std::nullopt});
      },
      [](const auto&) { return Result(); }};
  Result spans = std::visit(cases, value.op());
  for (size_t i = 0; spans && i < spans->size(); ++i) {
    const std::optional<Span>& own = (*spans)[i];
    if (own && value.operand(i).size(own->axis) != own->before * own->extent * own->after)
      return std::nullopt;
  }
  return spans;
}

Op with_narrowed_shape(Op op, const Span& span) {
  const auto narrow_own = [&](auto& own) {
    if constexpr (requires { own.shape; }) own.shape = span.narrowed(own.shape);
  };
  std::visit(narrow_own, op);
  return op;
}

Value sliced(Value value, const Span& span) {
  if (span.before != 1 || span.after != 1) {
    const Value split = ops::split_axis(value, span.axis, {span.before, span.extent, span.after});
    return reshape(slice(split, span.axis + 1, span.start, span.length),
                   span.narrowed(value.shape()));
  }
  if (const auto* joined = value.as<Concat>(); joined && joined->axis == span.axis) {
    const Shape starts = operand_starts(value);
    for (size_t i = 0; i < starts.size(); ++i) {
      if (starts[i] == span.start && value.operand(i).size(span.axis) == span.length)
        return value.operand(i);
    }
  }
  return slice(value, span.axis, span.start, span.length);
}

Span span_of(const Wanted& part) {
  return {part.axis, 1, part.value.size(part.axis), 1, part.start, part.length};
}

}  // namespace

std::vector<Value> narrow(const std::vector<Wanted>& parts, const MayNarrow& may_narrow) {
  std::map<Value, std::optional<Span>> demands;  // Nothing where the users disagree.
  const auto demand = [&](Value value, const std::optional<Span>& span) {
    if (const auto [known, is_new] = demands.emplace(value, span); known->second != span)
      known->second.reset();
  };
  for (const Wanted& part : parts) demand(part.value, span_of(part));

  // Users come after their operands, so going backwards meets all of a value's demands first.
  std::set<Value> narrowed;
  std::map<Value, Spans> needs;
  for (auto entry = demands.rbegin(); entry != demands.rend(); ++entry) {
    const auto [value, span] = *entry;
    if (!span || !may_narrow(value, narrowed)) continue;
    const std::optional<Spans> spans = operand_spans(value, *span);
    if (!spans) continue;
    narrowed.insert(value);
    needs[value] = *spans;
    for (size_t i = 0; i < spans->size(); ++i) demand(value.operand(i), (*spans)[i]);
  }

  std::map<Value, Value> copies;
  const auto part_of = [&](Value value, const Span& span) {
    return copies.contains(value) ? copies.at(value) : sliced(value, span);
  };
  for (const auto& [value, spans] : needs) {
    value.graph().set_sources(value.sources());
    std::vector<Value> operands = value.operands();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (const std::optional<Span>& span = spans[i]) operands[i] = part_of(operands[i], *span);
    }
    copies[value] =
        value.graph().add(with_narrowed_shape(value.op(), demands.at(value).value()), operands);
  }
  std::vector<Value> results;
  for (const Wanted& part : parts) {
    part.value.graph().set_sources(part.value.sources());
    results.push_back(part_of(part.value, span_of(part)));
  }
  return results;
}

}  // namespace gw::passes
