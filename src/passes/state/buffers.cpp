#include "passes/state/buffers.h"

#include <fmt/format.h>

#include <algorithm>

#include "ops/elementary.h"
#include "ops/indexing.h"
#include "passes/translate.h"

namespace gw::passes {
namespace {

using How = Growth::How;
using Values = std::vector<Value>;

constexpr int64_t beyond_any_room = int64_t{1} << 62;

Type bearing_sizes(Type type) {
  type.shape.emplace_back(0);
  return type;
}

Value front_of(Value buffer, const Shape& shape) {
  return buffer.graph().add(Slice{Shape(shape.size(), 0), shape, Dims(shape.size(), 1)}, {buffer});
}

// One state, as it passes through the new graph.
class Cache {
 public:
  Cache(const Graph& source, Buffered state)
      : state(std::move(state)),
        past(source.inputs()[this->state.pair.input]),
        present(source.outputs()[this->state.pair.output].value) {}

  // Adds the inputs, and gives what the old one stood for.
  Value enter(Graph& graph) {
    if (!state.growth.axis) return port = (buffers = {graph.add(past.op())})[0];
    const std::string& name = past.as<Input>()->name;
    port = graph.add(Input{name, bearing_sizes(past.type())});
    Shape shape = past.shape();
    shape[*state.growth.axis] = state.capacity;
    buffers = {graph.add(Input{name + "\x1f"
                                      "rows",
                               {state.stored, shape}})};
    shape.back() = 1;
    if (state.has_scales)
      buffers.push_back(graph.add(Input{name + "\x1f"
                                               "scales",
                                        {DType::F32, shape}}));
    return loaded(past.shape());
  }

  // These write the new rows, and give what the output stood for.
  Value join(Value joined) {
    const int axis = state.growth.axis.value();
    return write_from(past.size(axis), appended_rows(joined, axis, past.size(axis)));
  }
  Value write_from(const Size& start, Value rows) {
    const int axis = state.growth.axis.value();
    const Value places =
        rows.graph().add(Iota{rows.size(axis)}) + ops::size_value(rows.graph(), start);
    return write(axis, rows, {places});
  }
  Value scatter(int axis, Value updates, Values indices) {
    for (Value& index : indices) index = cast(index, DType::I64);
    if (state.growth.axis) indices.back() = within_length(indices.back());
    return write(axis, updates, indices);
  }

  Buffered state;
  Value past;  // These two are in the old graph.
  Value present;
  Value port;  // The input that stands for the state, and later the output.
  Values buffers;

 private:
  // An index must count from the state's end, and fail past it, whatever room there is.
  Value within_length(Value index) const {
    Graph& graph = index.graph();
    const Value length = ops::size_value(graph, present.size(state.growth.axis.value()));
    const Value own = ops::select(ops::less(index, 0), index + length, index);
    return ops::select(ops::either(ops::less(own, 0), ops::less_equal(length, own)),
                       ops::size_value(graph, beyond_any_room), own);
  }

  Values stored(Value rows) const {
    if (!state.has_scales) return {cast(rows, state.stored)};
    const Value wide = cast(rows, DType::F32);
    const Value scales =
        reduce(Reduction::Max, ops::abs(wide), {wide.rank() - 1}) / largest_state_code;
    const Value divisors = ops::select(ops::less(0, scales), scales, scalar_like(scales, 1));
    return {cast(pointwise(Fn::Round, {wide / divisors}), DType::I8), scales};
  }

  Value loaded(Shape shape) const {
    const Value elements = front_of(buffers[0], shape);
    if (!state.has_scales) return cast(elements, past.dtype());
    shape.back() = 1;
    return cast(cast(elements, DType::F32) * front_of(buffers[1], shape), past.dtype());
  }

  Value write(int axis, Value rows, const Values& indices) {
    const Values parts = stored(rows);
    for (size_t part = 0; part < parts.size(); ++part) {
      Values operands{buffers[part], parts[part]};
      operands.insert(operands.end(), indices.begin(), indices.end());
      buffers[part] = rows.graph().add(Scatter{.axis = axis, .in_place = true}, operands);
    }
    port = state.growth.axis
               ? broadcast_to(scalar_like(rows, 0), bearing_sizes(present.type()).shape)
               : buffers[0];
    return loaded(present.shape());
  }
};

class Rebuilder {
 public:
  Rebuilder(const Graph& source, std::span<const Buffered> states) : source_(source) {
    caches_.reserve(states.size());
    for (const Buffered& state : states) {
      Cache& cache = caches_.emplace_back(source, state);
      by_past_[cache.past] = &cache;
      if (state.growth.how != How::Replaced) by_present_[cache.present] = &cache;
      if (state.growth.how == How::Branched) by_branch_[cache.present.operand(0)].push_back(&cache);
    }
  }

  Graph run() {
    Graph graph = translate(source_, std::bind_front(&Rebuilder::add, this));
    std::vector<Output> outputs = graph.outputs();
    for (Cache& cache : caches_) {
      const Output old = outputs[cache.state.pair.output];
      graph.set_sources(cache.present.sources());
      if (cache.state.growth.how == How::Replaced) cache.write_from(0, old.value);
      outputs[cache.state.pair.output].value = cache.port;
      for (int part = 0; part < cache.state.buffers(); ++part)
        outputs.push_back({fmt::format("{}\x1f{}", old.name, part), cache.buffers[part]});
    }
    graph.clear_outputs();
    for (const auto& [name, value] : outputs) graph.add_output(name, value);
    return graph;
  }

 private:
  Value add(Graph& graph, Value original, Op op, Values operands) {
    if (by_past_.contains(original)) return by_past_.at(original)->enter(graph);
    if (by_branch_.contains(original)) return branch(original, std::get<If>(op), operands);
    if (!by_present_.contains(original)) return graph.add(std::move(op), std::move(operands));
    Cache& cache = *by_present_.at(original);
    if (cache.state.growth.how == How::Branched) return cache.port;
    if (cache.state.growth.how == How::Joined)
      return cache.join(graph.add(std::move(op), std::move(operands)));
    return cache.scatter(std::get<Scatter>(op).axis, operands[1],
                         {operands.begin() + 2, operands.end()});
  }

  Value branch(Value original, If op, const Values& operands) {
    const std::vector<Cache*>& own = by_branch_.at(original);
    for (size_t side = 0; side < op.bodies.size(); ++side) {
      std::vector<Buffered> inner;
      for (const Cache* cache : own) {
        inner.push_back(cache->state);
        inner.back().pair = pair_in_branches(source_, cache->state.pair).value();
        inner.back().growth = cache->state.growth.branches[side];
      }
      op.bodies[side] = std::make_shared<const Graph>(with_buffers(*op.bodies[side], inner));
    }
    Values arguments;
    for (size_t i = 0; i < operands.size(); ++i) {
      const auto found = std::ranges::find(own, original.operand(i), &Cache::past);
      arguments.push_back(found == own.end() ? operands[i] : (*found)->port);
      if (found != own.end()) std::ranges::copy((*found)->buffers, std::back_inserter(arguments));
    }
    int next_buffer = static_cast<int>(op.results.size());
    for (const Cache* cache : own) {
      Type& result = op.results[cache->present.as<Part>()->index];
      result = bearing_sizes(result);
      for (const Value buffer : cache->buffers) op.results.push_back(buffer.type());
    }
    const Value choice = operands[0].graph().add(std::move(op), arguments);
    for (Cache* cache : own) {
      cache->port = part(choice, cache->present.as<Part>()->index);
      for (Value& buffer : cache->buffers) buffer = part(choice, next_buffer++);
    }
    return choice;
  }

  const Graph& source_;
  std::vector<Cache> caches_;
  std::map<Value, Cache*> by_past_;
  std::map<Value, Cache*> by_present_;
  std::map<Value, std::vector<Cache*>> by_branch_;
};

}  // namespace

Graph with_buffers(const Graph& graph, std::span<const Buffered> states) {
  return Rebuilder(graph, states).run();
}

}  // namespace gw::passes
