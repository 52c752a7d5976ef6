#include "ops/random.h"

#include <gmock/gmock.h>

#include "graph/builder.h"
#include "reference/interpreter.h"

namespace gw::ops {
namespace {

using testing::ElementsAre;

// The known answers that Random123 publishes, one in each element.
TEST(Threefry, GivesThePublishedAnswers) {
  Graph graph;
  const auto words = [&](int64_t last) {
    return constant(graph, Tensor::from_integers(DType::U32, {3}, Dims{0, 0xffffffff, last}));
  };
  const auto [first, second] =
      threefry({words(0x13198a2e), words(0x03707344)}, {words(0x243f6a88), words(0x85a308d3)});
  graph.add_output("first", first);
  graph.add_output("second", second);
  const std::vector<Tensor> results = interpret(graph, {});
  EXPECT_THAT(results[0].elements<uint32_t>(), ElementsAre(0x6b200159, 0x1cb996fc, 0xc4923a9c));
  EXPECT_THAT(results[1].elements<uint32_t>(), ElementsAre(0x99ba4efe, 0xbb002be7, 0x483df7a0));
}

}  // namespace
}  // namespace gw::ops
