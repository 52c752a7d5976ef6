// The text form of a graph, for people and for tests. One statement a line, and `#` comments:
//
//   x = input f32[n, 3, 4]
//   c = constant f32[2] [1.5, -inf]     or one value for all, `0`, or `random SEED`, in [-1, 1)
//   i = iota n                          s = size 2*n + floordiv(n, 4)
//   y = max x 0                         any Fn; operands broadcast and may be literals
//   y = cast x f16
//   y = reshape x [n, 12]               y = broadcast x [2, n, 3, 4]
//   y = transpose x [1, 2, 0]
//   y = slice x [0, 1, 3] [n, 2, 2] steps=[1, 1, -2]                   starts, then sizes
//   y = pad x 0 [0, 1, 1] [0, 2, 2]                                    fill, before, after
//   y = concat a b c axis=1             y = gather data indices axis=0
//   y = reduce sum x [1, 2]             sum, product, max or min
//   y = matmul a b operands=f16         here and on a conv, the type that f32 may be rounded to
//   y = window max x [3, 3] strides=[2, 2] dilations=[1, 1] before=[1, 1] after=[1, 1]
//   y = conv x w strides=[2, 2] dilations=[1, 1] before=[1, 1] after=[1, 1] groups=2 fill=0
//   y = scatter data updates indices axis=0 reduction=sum
//   y = scan sum x axis=1
//   y = sort x descending=1 count=k     without a count, the whole row
//   y = suppress boxes scores limit overlap score defines=k            the score is optional
//   y = fourier x window inverse=1 onesided=1                          and so is the window
//   y = read_size count k               defines the size k
//   c = if condition x results=[f32[k]] defines=[k]       takes the bodies that stand before it,
//   c = loop trips go_on h carried=1 results=[f32[3]]     each between the lines `{` and `}`
//   y = part c 0
//   require n <= 512 "context"          or `==`, or `broadcasts_to`
//   metadata "key" "value"
//   return y, x as copy
//
// Each `key=` may be left out: it is then 0 for an axis, a flag, padding or fill, nothing for
// `operands`, and otherwise 1. A name that isn't an identifier stands in double quotes, with \",
// \\ and \n as escapes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace gw {

// Values are named after their source nodes. A constant of more than `most_elements` prints as
// `...`, which doesn't parse.
std::string to_text(const Graph& graph, int64_t most_elements = 16);

// Each line's name becomes its nodes' source name. Throws an Error that names the line.
Graph parse_graph(std::string_view text);

}  // namespace gw
