// Runs Graphviz's `dot`, without a shell.
#pragma once

#include <string>
#include <string_view>

namespace gw {

// The positions of a graph in the DOT language, in Graphviz's `json0` format.
// Throws Error if `dot` isn't on the PATH or fails.
std::string lay_out(std::string_view graph);

}  // namespace gw
