// The tools' results as text for a terminal and as JSON. Each ends with a newline.
#pragma once

#include <string>
#include <vector>

#include "tools/explain/explain.h"
#include "tools/explain/inspect.h"
#include "tools/perf/perf.h"
#include "tools/verify/verify.h"

namespace gw {

std::string text_report(const Inspection& inspection);
std::string text_report(const Verification& verification);
std::string text_report(const Timing& timing);
std::string text_report(const Explanation& explanation);
// A summary of each output of a run.
std::string text_report(const std::vector<TensorInfo>& ports, const std::vector<Tensor>& outputs);

// Such as `x86_64 with avx2, fma`.
std::string describe_needs(const std::string& machine, const std::vector<std::string>& features);

// Bytes that aren't UTF-8 become U+FFFD, and numbers that are infinite or unknown become null.
std::string json_report(const Inspection& inspection);
std::string json_report(const Verification& verification);
std::string json_report(const Timing& timing);
std::string json_report(const Explanation& explanation);

}  // namespace gw
