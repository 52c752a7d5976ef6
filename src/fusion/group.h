// A set of nodes that one stage computes in step with its anchor, and the one test of legality.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fusion/domain.h"
#include "fusion/zero_rows.h"
#include "graph/graph.h"

namespace gw {

// softmax(score(product)) as the left operand of a matmul.
struct Attention {
  std::vector<Value> score;    // From the product of queries and keys to the softmax's operand.
  std::vector<Value> softmax;  // The rest, up to the second matmul.
  ZeroRows zero_rows = ZeroRows::None;
};

// Members are anchors, and pointwise ops and invertible views of members. After a reduction they
// also include broadcasts back along its rows. A plain loop starts with any value but an anchor.
struct Group {
  std::vector<Value> members;  // In the graph's order.
  std::optional<Attention> attention;
  // Groups run in the order of their times. Matmuls of one left operand share a time and a launch.
  int time = 0;

  Value root() const { return members.front(); }
  bool contains(Value value) const;
  // The tensor that the stage loops over.
  const Shape& loop_shape() const;
};

bool is_anchor(Value value);
// An op that the runtime carries out itself.
bool is_call(Value value);
// An anchor that writes its result whole, so that nothing can follow it in step.
bool is_opaque(Value value);
// What `value` is a view of, through any number of views.
Value viewed(Value value);

// The element of a member that is computed at one point of the loop.
struct Position {
  Index index;
  bool per_row = false;  // It follows a reduction, and hasn't been broadcast back.
};
std::map<Value, Position> member_positions(const Group& group, const Domain& domain);

// Whether neighbours along the anchor's last axis lie apart in a member.
bool scatters_lanes(const Group& group, Value member);

// Why `value`, a user of a member, can't be computed in step with the group. Nothing if it can.
std::optional<std::string> obstacle_to_joining(const Group& group, Value value);

}  // namespace gw
