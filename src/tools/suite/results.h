// What `suite` found for a list of models, and the JSON file that holds it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gw {

struct ModelResult {
  // KnownFailure is either of the last two, for a model that the suite expects it of.
  enum class Status : uint8_t { Ok, KnownFailure, Wrong, Error };

  std::string name;
  Status status = Status::Ok;
  std::string message;  // Why it is wrong, or didn't run.
  int64_t batch = 0;
  std::optional<double> rate;
  std::vector<double> samples_ms;  // The median of each round.
  std::string verify;              // As `verify --json` prints it, or empty.
  std::optional<double> error;     // The largest of its outputs'.
};

struct SuiteResults {
  std::string label;
  std::string machine;
  std::vector<ModelResult> models;
};

std::string to_json(const SuiteResults& results);
// Throws an Error that names the file and the field.
SuiteResults read_results(const std::filesystem::path& path);

}  // namespace gw
