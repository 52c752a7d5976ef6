#include "tools/reports/reports.h"

#include <gmock/gmock.h>

namespace gw {
namespace {

TEST(ExplainText, GroupsDeclinedFusionsByReason) {
  const Explanation explanation{
      .declined = {{{"a", "b"}, "too wide"}, {{"c"}, "it is an output"}, {{"d", "e"}, "too wide"}}};
  EXPECT_THAT(text_report(explanation), testing::HasSubstr(R"(Declined fusions
  too wide (2 fusions)
    a, b
    d, e
  it is an output (1 fusion)
    c
)"));
}

}  // namespace
}  // namespace gw
