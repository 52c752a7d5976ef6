#include "tools/suite/suite.h"

#include <cstdio>
#include <fstream>
#include <sstream>

#include "runtime/host.h"
#include "tools/perf/perf.h"
#include "tools/reports/reports.h"
#include "tools/suite/json_file.h"

namespace gw {
namespace {

namespace fs = std::filesystem;
using Status = ModelResult::Status;

constexpr double round_ms = 300;

std::vector<std::string> option_words(const Json& options) {
  if (options.is_null()) return {};
  if (options.is_array()) return options.get<std::vector<std::string>>();
  if (!options.is_string()) {
    fail(R"(expected words such as ["--batch", "1"] as the options, but found {})", options.dump());
  }
  std::istringstream text(options.get<std::string>());
  return {std::istream_iterator<std::string>(text), {}};
}

SuiteEntry read_entry(const std::string& name, const Json& json, const fs::path& folder) {
  const Json known = member(json, "known_failure");
  SuiteEntry entry{name, folder / json.at("model").get<std::string>(),
                   option_words(member(json, "options")),
                   !known.is_null() && known != false && known != ""};
  for (size_t i = 1; i < entry.words.size(); ++i) {
    const std::string& option = entry.words[i - 1];
    if (option == "--source" || option == "--calibration") entry.words[i] = folder / entry.words[i];
  }
  for (const char* field : {"inputs", "expect"}) {
    if (member(json, field).is_null()) continue;
    entry.words.insert(entry.words.end(),
                       {fmt::format("--{}", field), folder / json[field].get<std::string>()});
  }
  return entry;
}

std::string describe_machine(int threads) {
  std::ifstream processors("/proc/cpuinfo");
  std::string model(host_machine());
  for (std::string line; std::getline(processors, line) && !line.empty();) {
    if (line.starts_with("model name") || line.starts_with("CPU part"))
      model += line.substr(line.find(':') + 1);
  }
  return fmt::format("{}, {} threads", model, threads > 0 ? threads : default_thread_count());
}

// A verified model, whose code waits in a file so that the suite holds one model's weights at a
// time.
struct Verified {
  std::shared_ptr<std::FILE> file;
  ModelOptions options;
  NamedTensors inputs;

  fs::path path() const { return fmt::format("/proc/self/fd/{}", fileno(file.get())); }
};

Verified verify_entry(const SuiteEntry& entry, const SuiteOptions& options, ModelResult& result) {
  const SuiteOptions::Parsed parsed = options.parse(entry);
  Model model(entry.model, parsed.model);
  Verified kept{nullptr, {.load = parsed.model.load}, make_inputs(model, parsed.inputs)};
  const Verification verification = verify(model, kept.inputs, parsed.checks);
  result.verify = json_report(verification);
  if (const Verification::Check* failure = verification.first_failure()) {
    result.status = Status::Wrong;
    result.message = fmt::format("'{}': {}", failure->name, failure->difference.detail);
  }
  const std::span<const std::byte> bytes = model.program().file().bytes;
  if (std::FILE* file = std::tmpfile()) kept.file.reset(file, std::fclose);
  if (!kept.file || std::fwrite(bytes.data(), 1, bytes.size(), kept.file.get()) != bytes.size() ||
      std::fflush(kept.file.get()) != 0) {
    fail("can't keep the compiled model in a temporary file");
  }
  kept.options.load.check_weights = false;
  return kept;
}

void time_round(const Verified& kept, ModelResult& result) {
  Model model(kept.path(), kept.options);
  const Timing timing = perf(model, kept.inputs, {.total_ms = round_ms});
  result.batch = timing.batch;
  result.samples_ms.push_back(timing.median_ms());
  Timing rounds{result.samples_ms, timing.batch};
  std::ranges::sort(rounds.samples_ms);
  result.rate = rounds.rate();
}

}  // namespace

std::vector<SuiteEntry> read_suite(const fs::path& path) {
  std::vector<SuiteEntry> entries;
  read_model_list(path, [&](const std::string& name, const Json& json) {
    entries.push_back(read_entry(name, json, path.parent_path()));
  });
  return entries;
}

SuiteResults run_suite(const std::vector<SuiteEntry>& entries, const SuiteOptions& options) {
  SuiteResults results{.machine = describe_machine(options.threads)};
  for (const SuiteEntry& entry : entries) results.models.push_back({entry.name});
  std::vector<Verified> verified(entries.size());
  const auto for_each_model = [&](std::string_view activity,
                                  const std::function<void(size_t)>& work) {
    for (size_t i = 0; i < entries.size(); ++i) {
      ModelResult& result = results.models[i];
      if (result.status == Status::Error) continue;
      options.progress(activity, static_cast<int64_t>(i), std::ssize(entries));
      try {
        work(i);
      } catch (const std::exception& error) {
        result = {result.name, Status::Error, error.what()};
      }
    }
  };
  for_each_model("verifying", [&](size_t i) {
    verified[i] = verify_entry(entries[i], options, results.models[i]);
  });
  for (int64_t round = 1; round <= options.rounds; ++round) {
    for_each_model(fmt::format("timing round {} of {}", round, options.rounds),
                   [&](size_t i) { time_round(verified[i], results.models[i]); });
  }
  for (size_t i = 0; i < entries.size(); ++i) {
    Status& status = results.models[i].status;
    if (entries[i].is_known_failure && status != Status::Ok) status = Status::KnownFailure;
  }
  return results;
}

}  // namespace gw
