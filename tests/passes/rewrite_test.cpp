// The driver, and all rules together on random graphs.
#include "passes/rewrite.h"

#include "graph/builder.h"
#include "tests/passes/expect_rewrite.h"

namespace gw {
namespace {

using testing::ElementsAre;

TEST(Rewrite, MergesEqualNodesAndKeepsTheInterface) {
  const Graph graph = optimised(R"(metadata "author" "someone"
                                   unused = input i64[m]
                                   x = input f32[n]
                                   require n <= 9 "table"
                                   a = exp x
                                   b = exp x
                                   dead = sin x
                                   y = add a b
                                   return y, b, x as same)");
  EXPECT_EQ(to_text(graph), R"(metadata "author" "someone"
require n <= 9 "table"
unused = input i64[m]
x = input f32[n]
b = exp x
y = add b b
return y, b, x as same
)");
}

TEST(Rewrite, MergesConstantsByAllTheirBits) {
  Graph graph;
  for (const double odd_one : {0.0, -0.0, 0.0}) {
    Tensor tensor(DType::F32, {9000});
    tensor.set_double(2000, odd_one);
    graph.add_output(std::to_string(graph.outputs().size()), constant(graph, tensor));
  }
  const Graph result = optimise(graph);
  EXPECT_NE(result.outputs()[0].value, result.outputs()[1].value);
  EXPECT_EQ(result.outputs()[0].value, result.outputs()[2].value);
}

TEST(Rewrite, IgnoresAReplacementOfAnotherType) {
  const std::vector<passes::Rule> skip_any_node{
      +[](Value value) { return std::optional(value.operand(0)); }};
  const Graph graph =
      parse_graph("x = input f32[4]\na = neg x\nb = cast a f16\ny = reshape b [2, 2]\nreturn y");
  EXPECT_EQ(ops_of(passes::rewrite(graph, skip_any_node)), "cast reshape");
}

TEST(Rewrite, SourceNamesSurvive) {
  const Graph graph = optimised(R"(x = input f32[2, 2]
                                   w = constant f32[2, 2] random 1
                                   s = constant f32[2] random 2
                                   dense = matmul x w
                                   norm = mul dense s
                                   first = tanh norm
                                   second = tanh norm
                                   return first, second)");
  const Value result = graph.outputs()[0].value;
  EXPECT_THAT(result.sources(), ElementsAre("first", "second"));
  EXPECT_THAT(result.operand(0).sources(), ElementsAre("dense", "w", "s", "norm"));
}

TEST(Rewrite, LongChainsNeedNeitherStackNorGrowingLists) {
  constexpr int length = 20000;
  Graph graph;
  Value value = graph.add(Input{"x", {DType::F32, {}}});
  Value count = scalar(graph, DType::F32, 0);
  for (int i = 0; i < length; ++i) {
    graph.set_sources({std::to_string(i)});
    value = pointwise(Fn::Sin, {value * 1});
    count = count + 1;
  }
  graph.add_output("y", value);
  graph.add_output("count", count);
  const Graph result = optimise(graph);
  EXPECT_EQ(result.values().size(), length + 2);
  EXPECT_EQ(result.outputs()[1].value.as<Constant>()->tensor.double_at(0), length);
  size_t names = 0;
  for (const Value node : result.values()) names += node.sources().size();
  EXPECT_LE(names, length + 2);
}

// Grows a graph of f64 values of rank 3, with a bias towards what the rules look for.
class RandomGraph {
 public:
  explicit RandomGraph(uint64_t seed) : random_(seed) {
    const Size batch = below(2) == 0 ? Size::symbol("n") : Size(1 + below(2));
    values_.push_back(graph.add(Input{"x", {DType::F64, {batch, 3, 3}}}));
    for (int i = 0; i < 14; ++i) values_.push_back(grow(pick()));
    graph.add_output("last", values_.back());
    graph.add_output("other", pick());
  }

  Graph graph;

 private:
  int below(size_t limit) { return static_cast<int>(random_() % limit); }
  Value pick() { return below(4) > 0 ? values_.back() : values_[below(values_.size())]; }
  Value numbers(const Dims& dims) {
    return constant(graph, random_tensor(DType::F64, dims, random_()));
  }

  Value partner(Value value, int axis) {
    const Value other = values_[below(values_.size())];
    if (other.shape() == value.shape()) return other;
    Dims dims(3, 1);
    if (value.size(axis).is_constant()) dims[axis] = value.size(axis).constant();
    return broadcast_to(below(4) == 0 ? scalar_like(value, below(3)) : numbers(dims),
                        value.shape());
  }

  Value grow(Value value) {
    const int axis = below(3);
    Shape shape = value.shape();
    Axes perm{0, 1, 2};
    const Geometry geometry{{2}, {1}, {1}, {1}, {0}};
    switch (below(14)) {
      case 0:
      case 1: std::shuffle(perm.begin(), perm.end(), random_); return transpose(value, perm);
      case 2: std::swap(shape[axis], shape[below(3)]); return reshape(value, shape);
      case 3: shape[axis] = shape[axis] == 1 ? 3 : shape[axis]; return broadcast_to(value, shape);
      case 4: return slice(value, axis, shape[axis] - 1, ceil_div(shape[axis], 2), -1 - below(2));
      case 5: return concat({value, partner(value, axis)}, axis);
      case 6: return reduce(below(2) == 0 ? Reduction::Sum : Reduction::Max, value, {axis});
      case 7:
        shape = Shape(3, 0);
        shape[axis] = 1;
        return graph.add(Pad{shape, shape}, {value, scalar_like(value, 0)});
      case 8:
        return graph.add(Window{below(2) == 0 ? Reduction::Sum : Reduction::Max, geometry},
                         {value});
      case 9:
        if (!shape[2].is_constant()) return -value;
        return graph.add(Conv{geometry}, {value, numbers({2, shape[2].constant(), 3})});
      case 10:
        return graph.add(
            Gather{axis},
            {value, constant(graph, Tensor::from_integers(DType::I64, {1}, Dims{-below(2)}))});
      case 11: return value - partner(value, axis);
      case 12: return partner(value, axis) + value;
      default: return value * partner(value, axis);
    }
  }

  std::mt19937_64 random_;
  std::vector<Value> values_;
};

TEST(Rewrite, RandomGraphsKeepTheirValue) {
  for (uint64_t seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    const RandomGraph random(seed);
    SCOPED_TRACE(to_text(random.graph));
    optimised(random.graph, {{"n", 1 + seed % 3}});
  }
}

}  // namespace
}  // namespace gw
