// Matmuls that are brought to another form.
#include "tests/passes/expect_rewrite.h"

namespace gw {
namespace {

Shape right_operand_of(const std::string& text) {
  const Graph graph = optimised(text);
  const auto product = std::ranges::find_if(
      graph.values(), [](Value value) { return value.as<MatMul>() != nullptr; });
  return product == graph.values().end() ? Shape() : product->operand(1).shape();
}

TEST(ProductForms, ABatchThatSharesItsWeightsBecomesRows) {
  EXPECT_EQ(right_operand_of(R"(x = input f32[6, 1, 8]
                                w = constant f32[1, 8, 5] random 1
                                each = broadcast w [6, 8, 5]
                                y = matmul x each
                                return y)"),
            (Shape{8, 5}));
}

TEST(ProductForms, RowsAreRegroupedBeforeTheProduct) {
  const Graph graph = parse_graph(R"(x = input f32[n, 6, 8]
                                     other = input f32[m]
                                     w = constant f32[8, 10] random 1
                                     b = constant f32[1, 1, 10] random 2
                                     p = matmul x w
                                     s = add p b
                                     y = reshape s [m, floordiv(6*n, max(m, 1)), 2, 5]
                                     return y)");
  const Graph result = optimised(graph, {{"n", 3}, {"m", 2}});
  const auto product = std::ranges::find_if(
      result.values(), [](Value value) { return value.as<MatMul>() != nullptr; });
  EXPECT_EQ(product->size(0), result.outputs()[0].value.size(0));
}

TEST(ProductForms, WeightsGoOnTheRightOfFewColumns) {
  const auto with_columns = [](int columns) {
    return right_operand_of(fmt::format(R"(w = constant f32[90, 50] random 1
                                           x = input f32[50, {}]
                                           y = matmul w x
                                           return y)",
                                        columns));
  };
  EXPECT_EQ(with_columns(5), (Shape{50, 90}));
  EXPECT_EQ(with_columns(64), (Shape{50, 64}));
}

TEST(ProductForms, AShallowProductIsPointwise) {
  const auto of = [](int depth) {
    return right_operand_of(fmt::format(R"(a = input f32[2, 100, {0}]
                                           b = constant f32[2, {0}, 30] random 1
                                           y = matmul a b
                                           return y)",
                                        depth));
  };
  EXPECT_EQ(of(3), Shape());
  EXPECT_EQ(of(5), (Shape{2, 5, 30}));
}

TEST(ProductForms, OneRowOfWeightsReducesEachMatrixOfABatch) {
  EXPECT_EQ(right_operand_of(R"(w = constant f32[1, 1, 40] random 1
                                each = broadcast w [3, 1, 40]
                                x = input f32[3, 40, 70]
                                y = matmul each x
                                return y)"),
            Shape());
}

TEST(ProductForms, OnePointwiseFilterOverPlanesIsAReduction) {
  const auto convolves = [](int filters) {
    const Graph graph = optimised(fmt::format(R"(planes = input f32[2, 40, 3, 5]
                                                 x = transpose planes [0, 2, 3, 1]
                                                 k = constant f32[1, 1, 40, {}] random 1
                                                 y = conv x k
                                                 return y)",
                                              filters));
    return std::ranges::any_of(graph.values(), [](Value value) { return value.as<Conv>(); });
  };
  EXPECT_FALSE(convolves(1));
  EXPECT_TRUE(convolves(2));
}

TEST(ProductForms, AThinProductIsAReduction) {
  const auto of = [](int rows, int columns) {
    return right_operand_of(fmt::format(R"(a = input f32[{}, 40]
                                           b = input f32[40, {}]
                                           y = matmul a b
                                           return y)",
                                        rows, columns));
  };
  EXPECT_EQ(of(9, 2), Shape());
  EXPECT_EQ(of(1, 30), Shape());
  EXPECT_EQ(of(9, 30), (Shape{40, 30}));
}

}  // namespace
}  // namespace gw
