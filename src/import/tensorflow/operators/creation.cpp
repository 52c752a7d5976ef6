// Operators that make values from attributes and sizes.
#include "import/common/range.h"
#include "import/tensorflow/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/random.h"

namespace gw::tensorflow {
namespace {

// A repeated last element stays a broadcast, so a small file never makes a large constant.
Value literal(TfNode& node) {
  const StoredTensor stored = node.tensor("value");
  const Tensor first = stored.load();
  const int64_t missing = element_count(stored.dims) - first.count();
  if (missing == 0) return constant(node.graph(), first.reshaped(stored.dims));
  const Value head = constant(node.graph(), first);
  if (first.count() == 1) return broadcast_to(head, to_shape(stored.dims));
  const Value tail = broadcast_to(slice(head, 0, first.count() - 1, 1), {missing});
  return reshape(concat({head, tail}, 0), to_shape(stored.dims));
}

Value fill(TfNode& node) { return broadcast_to(node.scalar_input(1), node.sizes(0)); }

Operator filled_like(double value) {
  return [value](TfNode& node) {
    return broadcast_to(scalar_like(node.input(0), value), node.input(0).shape());
  };
}

std::vector<Value> shapes(TfNode& node) {
  const DType dtype = node.dtype("out_type", DType::I32);
  std::vector<Value> results;
  for (const Value x : node.all_inputs()) {
    results.push_back(sizes_as_value(node.graph(), x.shape(), {x.rank()}, dtype));
  }
  return results;
}

Value size(TfNode& node) {
  return ops::size_value(node.graph(), node.input(0).count(), node.dtype("out_type", DType::I32));
}

Value rank(TfNode& node) { return ops::size_value(node.graph(), node.input(0).rank(), DType::I32); }

Value range(TfNode& node) {
  return make_range(node.known(), node.symbols(), node.scalar_input(0), node.scalar_input(1),
                    node.scalar_input(2));
}

// An index that is negative or too large gives a row that is all off.
Value one_hot(TfNode& node) {
  const Value indices = node.input(0);
  const int rank = indices.rank() + 1;
  const int axis = to_axis(node.integer("axis", -1), rank);
  const Value classes = ops::along_axis(node.graph().add(Iota{node.sizes(1, 1)[0]}), axis, rank);
  const Value is_on = ops::equal(cast(ops::unsqueeze(indices, {axis}), DType::I64), classes);
  return ops::select(is_on, node.scalar_input(2), node.scalar_input(3));
}

// Both seeds being 0 stands for none.
Operator random(Value (*draw)(Value, const Shape&, DType, double, double)) {
  return [draw](TfNode& node) {
    const Value source = ops::random_source(node.graph());
    uint64_t place = 0;
    for (const unsigned char letter : source.sources().front())  // The node's name.
      place = ops::place_within(place, letter);
    const int64_t first = node.integer("seed", 0);
    const int64_t second = node.integer("seed2", 0);
    std::optional<uint64_t> seed;
    if (first != 0 || second != 0) seed = ops::place_within(first, second);
    return draw(ops::random_stream(source, place, seed), node.sizes(0), node.dtype("dtype"), 0, 1);
  };
}

}  // namespace

Operators creation_operators() {
  return {
      {"RandomStandardNormal", random(ops::random_normal)},
      {"RandomUniform", random(ops::random_uniform)},
      {"Const", literal},
      {"Fill", fill},
      {"OneHot", one_hot},
      {"OnesLike", filled_like(1)},
      {"Range", range},
      {"Rank", rank},
      {"Shape", shapes},
      {"ShapeN", shapes},
      {"Size", size},
      {"ZerosLike", filled_like(0)},
  };
}

}  // namespace gw::tensorflow
