// Compiling as the C API and Python do it: through the cache, loading the compiler only on a miss.
#pragma once

#include <set>
#include <string>

#include "tools/model/model.h"

namespace gw {

WeldFile compile_model(const Source& source, ModelOptions options, bool use_cache);

// What an ONNX model declares, as `declaration_json` gives it. The cache keeps that too.
std::string read_declaration(const Source& source);

// The ONNX operators that can be imported, each with its domain in front unless that is ONNX's own.
std::set<std::string> read_onnx_operators(bool use_cache);

}  // namespace gw
