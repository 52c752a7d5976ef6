// Verifies and times a list of models.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "tools/model/inputs.h"
#include "tools/suite/results.h"
#include "tools/verify/verify.h"

namespace gw {

struct SuiteEntry {
  std::string name;
  std::filesystem::path model;
  // The options of `graphweld verify`, with the entry's inputs and expected outputs among them.
  std::vector<std::string> words;
  bool is_known_failure = false;
};
// Paths come out relative to where the suite's file is. Errors name the file and the entry.
std::vector<SuiteEntry> read_suite(const std::filesystem::path& path);

struct SuiteOptions {
  struct Parsed {
    ModelOptions model;
    InputOptions inputs;
    VerifyOptions checks;
  };
  std::function<Parsed(const SuiteEntry&)> parse;
  int threads = 0;
  int64_t rounds = 9;
  Progress progress = ignore_progress;
};

// A model that fails gets a result that says so. Each round loads and times every model afresh, so
// that the spread of its samples shows how the machine drifts.
SuiteResults run_suite(const std::vector<SuiteEntry>& entries, const SuiteOptions& options);

}  // namespace gw
