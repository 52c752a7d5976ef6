// One self-contained web page that draws a model's graph, with its kernels as groups.
#pragma once

#include <string>

#include "tools/model/model.h"

namespace gw {

// Needs a source model, and Graphviz.
std::string explain_html(Model& model);

}  // namespace gw
