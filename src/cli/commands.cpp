#include "cli/commands.h"

#include <algorithm>

#include "base/error.h"
#include "cli/cached_model.h"
#include "cli/options.h"
#include "format/atomic_file.h"
#include "format/writer.h"
#include "tools/arrays/array_files.h"
#include "tools/explain/explain_html.h"
#include "tools/model/settings.h"
#include "tools/model/steps.h"
#include "tools/reports/reports.h"
#include "tools/reports/text.h"
#include "tools/suite/compare.h"
#include "tools/suite/suite.h"

namespace gw::cli {
namespace {

template <typename Result>
std::string report(const Arguments& arguments, const Result& result) {
  return arguments.json ? json_report(result) : text_report(result);
}

void refuse_to_replace(const std::filesystem::path& source, const std::string& output) {
  std::error_code absent;
  if (std::filesystem::equivalent(source, output, absent))
    fail("{}: the output would replace a file that this command reads", output);
}

// Fails before the long work, not after it.
void check_destination(const Arguments& arguments) {
  Words sources = arguments.archives;
  sources.push_back(arguments.model);
  for (const std::string& word : arguments.arrays)
    sources.push_back(word.substr(word.find('=') + 1));
  for (const std::string& source : sources) refuse_to_replace(source, *arguments.output);
  const AtomicFile trial(*arguments.output);
}

// A Package and a WeldFile both have what this tells.
template <typename Compiled>
Outcome announce(const Compiled& compiled, const std::string& path) {
  const auto bytes = static_cast<double>(std::filesystem::file_size(path));
  const char* note = compiled.plan.gains_from_own_types
                         ? "note: `--compute model` would multiply faster, at the accuracy that "
                           "this model states.\n"
                         : "";
  return {.message =
              fmt::format("wrote {}: {}, {}. It needs {}.\n{}", printable(path),
                          with_prefix(bytes, "B"), counted(compiled.plan.launches.size(), "kernel"),
                          describe_needs(compiled.machine, compiled.least_features()), note)};
}

Outcome compile_model(const Source& source, const ModelOptions& options,
                      const std::optional<CacheFolder>& cache, const std::string& path) {
  if (cache) {
    const WeldFile file = compile_or_find(source, options, *cache);
    write_file(path, file.bytes);
    return announce(file, path);
  }
  Model model(source, options);
  write_weld(model.compilation().package, path, model.progress());
  return announce(model.compilation().package, path);
}

Outcome run_model(Model& model, const Arguments& arguments) {
  const NamedTensors inputs = make_inputs(model, input_options(arguments));
  const std::vector<Tensor> outputs = model.runner()(inputs);
  if (!arguments.output) return {text_report(model.outputs(), outputs)};
  write_npz(*arguments.output, name_outputs(model, outputs));
  return {};
}

Outcome verify_model(Model& model, const Arguments& arguments) {
  const VerifyOptions options = verify_options(arguments);
  const InputOptions inputs = input_options(arguments);
  const Verification verification = verify(model, make_inputs(model, inputs), options);
  Outcome outcome{.result = report(arguments, verification),
                  .check_failed = verification.first_failure() != nullptr};
  const bool made_up = inputs.given.size() + inputs.fills.size() < model.inputs().size();
  if (outcome.check_failed && options.expected && made_up) {
    outcome.message = "note: some inputs were made up. Give those behind --expect with --inputs.\n";
  }
  return outcome;
}

Outcome time_model(Model& model, const Arguments& arguments) {
  const PerfOptions options = perf_options(arguments);
  const InputOptions inputs = input_options(arguments);
  // Inputs that are all given are timed as they are.
  const auto is_given = [&](const TensorInfo& input) { return inputs.given.contains(input.name); };
  if (has_growing_state(model) && !std::ranges::all_of(model.inputs(), is_given))
    return {report(arguments, perf_decoder(model, inputs, options))};
  return {report(arguments, perf(model, make_inputs(model, inputs), options))};
}

Outcome explain_model(Model& model, const Arguments& arguments) {
  if (arguments.output) {
    const std::string page = explain_html(model);
    write_file(*arguments.output, std::as_bytes(std::span(page)));
    return {.message = fmt::format("wrote {}\n", printable(*arguments.output))};
  }
  if (!arguments.emit) return {report(arguments, explain(model))};
  const Stage stage = arguments.emit == "graph"  ? Stage::Graph
                      : arguments.emit == "mlir" ? Stage::Mlir
                                                 : Stage::Assembly;
  return {printable(listing(model, stage), "\n\t")};
}

SuiteOptions::Parsed parse_entry(const SuiteEntry& entry, const Word& threads) {
  std::vector<const char*> words{"graphweld", "verify"};
  for (const std::string& word : entry.words) words.push_back(word.c_str());
  words.insert(words.end(), {"--", entry.model.c_str()});
  std::optional<Arguments> arguments =
      parse_arguments(static_cast<int>(words.size()), words.data());
  if (!arguments) fail("its options ask for help");
  if (!arguments->threads) arguments->threads = threads;
  return {model_options(*arguments), input_options(*arguments), verify_options(*arguments)};
}

Outcome run_models(const Arguments& arguments, const Progress& progress) {
  SuiteOptions options{
      [&](const SuiteEntry& entry) { return parse_entry(entry, arguments.threads); }};
  options.progress = progress;
  if (arguments.threads) options.threads = parse_number("--threads", *arguments.threads, 1);
  if (arguments.rounds) options.rounds = parse_number<int64_t>("--rounds", *arguments.rounds, 1);
  check_destination(arguments);
  SuiteResults results = run_suite(read_suite(arguments.model), options);
  results.label = arguments.label.value_or("");
  const std::string json = to_json(results);
  write_file(*arguments.output, std::as_bytes(std::span(json)));

  using Status = ModelResult::Status;
  Outcome outcome;
  std::vector<Row> rows;
  for (const ModelResult& model : results.models) {
    const bool failed = model.status == Status::Wrong || model.status == Status::Error;
    outcome.check_failed = outcome.check_failed || failed;
    rows.push_back({model.name,
                    failed                       ? "FAILED"
                    : model.status == Status::Ok ? "ok"
                                                 : "known failure",
                    model.rate ? fmt::format("{:.2f} a second", *model.rate) : "", model.message});
  }
  outcome.result = table("<<><", std::move(rows));
  return outcome;
}

Outcome compare_results(const Arguments& arguments) {
  const double threshold = parse_number("--threshold", arguments.threshold.value_or("3"), 0.0);
  const Comparison comparison =
      compare(read_results(arguments.model), read_results(arguments.new_results), threshold);
  return {.result = comparison.markdown, .check_failed = !comparison.passed};
}

}  // namespace

Outcome execute(const Arguments& arguments, const Progress& progress) {
  if (arguments.command == Command::Suite) return run_models(arguments, progress);
  if (arguments.command == Command::Compare) return compare_results(arguments);
  if (arguments.command == Command::Inspect) return {report(arguments, inspect(arguments.model))};
  ModelOptions options = model_options(arguments);
  options.compile.progress = progress;
  if (arguments.output) {
    check_destination(arguments);
    options.import.before_reading = [&](const std::string& location) {
      refuse_to_replace(std::filesystem::path(arguments.model).parent_path() / location,
                        *arguments.output);
    };
  }
  const Source source{arguments.model};
  // Only an import tells whether some other file that a compile would replace is external data.
  const bool may_replace_data = arguments.command == Command::Compile &&
                                std::filesystem::is_regular_file(*arguments.output) &&
                                !is_weld(*arguments.output);
  // Explaining and bisecting need more of a compilation than a file holds.
  const bool may_cache = !arguments.no_cache && !may_replace_data &&
                         arguments.command != Command::Explain && !arguments.bisect;
  const auto cache = may_cache ? cache_for(source, options) : std::nullopt;
  if (arguments.command == Command::Compile)
    return compile_model(source, options, cache, *arguments.output);
  const auto model =
      cache ? open_model(source, options, *cache) : std::make_shared<Model>(source, options);
  switch (arguments.command) {
    case Command::Run: return run_model(*model, arguments);
    case Command::Verify: return verify_model(*model, arguments);
    case Command::Perf: return time_model(*model, arguments);
    default: return explain_model(*model, arguments);
  }
}

}  // namespace gw::cli
