// Builds machine code, and keeps the compiled functions for the next build.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "codegen/backend/object_file.h"

namespace gw {

// By symbol and MLIR. It serves one target, and one setting of `keep_assembly`.
using ObjectCache = std::map<std::pair<std::string, std::string>, codegen::ObjectFile>;

// Compiles the functions that the cache lacks, in parallel, adds them to it, and links them all.
MachineCode build_machine_code(std::span<const Function> functions, const Target& target,
                               bool keep_assembly, const Progress& progress, ObjectCache& cache);

}  // namespace gw
