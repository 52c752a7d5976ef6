#include "tools/suite/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/error.h"
#include "tools/reports/text.h"

namespace gw {
namespace {

using Status = ModelResult::Status;

constexpr std::string_view red = "🔴";
constexpr std::string_view green = "✅";
constexpr std::string_view bright = "🔆";
constexpr std::string_view warning = "⚠️";

// Users' text stays text, in a table's cell too.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    const bool is_plain = std::string_view("-.,:()/%+'=").find(letter) != std::string_view::npos;
    if (std::ispunct(static_cast<unsigned char>(letter)) && !is_plain) result += '\\';
    result += letter;
  }
  return result;
}

// Half the distance from the fastest tenth of the samples to the slowest, over their median.
double noise_of(const ModelResult& model) {
  std::vector<double> samples = model.samples_ms;
  if (samples.empty()) return 0;
  std::ranges::sort(samples);
  const size_t tenth = samples.size() / 10;
  return (samples[samples.size() - 1 - tenth] - samples[tenth]) / 2 / samples[samples.size() / 2];
}

const ModelResult* find(const SuiteResults& results, const std::string& name) {
  const auto found = std::ranges::find(results.models, name, &ModelResult::name);
  return found == results.models.end() ? nullptr : &*found;
}

class Report {
 public:
  explicit Report(double threshold) : threshold_(threshold / 100) {}

  void add(const std::string& name, const ModelResult* before, const ModelResult* after) {
    const auto rate = [](const ModelResult* model) {
      return model && model->rate ? fmt::format("{:.2f}", *model->rate) : "";
    };
    table_ +=
        fmt::format("| {} | {} | {} | {} | {} |\n", escaped(name), (after ? after : before)->batch,
                    rate(after), rate(before), speed_cells(name, before, after));
    if (after) accuracy_ += fmt::format("- {}\n", accuracy_line(name, before, *after));
  }

  Comparison finish(const SuiteResults& before, const SuiteResults& after) const {
    const auto rate_of = [](std::string_view which, const SuiteResults& results) {
      return fmt::format("{} rate{}", which,
                         results.label.empty() ? "" : " (" + escaped(results.label) + ")");
    };
    const std::string verdict =
        faults_.empty() ? fmt::format("{} **Passed**: no regression.", green)
                        : fmt::format("{} **Failed**: {}.", red, fmt::join(faults_, "; "));
    return {fmt::format("| Model | Batch | {} | {} | Difference | Mark "
                        "|\n|---|---:|---:|---:|---:|---|\n{}\n{}\n{}\n",
                        rate_of("New", after), rate_of("Old", before), table_, accuracy_, verdict),
            faults_.empty()};
  }

 private:
  std::string fault(const std::string& name, std::string_view what) {
    faults_.push_back(fmt::format("{} is {}", escaped(name), what));
    return std::string(red);
  }

  std::string speed_cells(const std::string& name, const ModelResult* before,
                          const ModelResult* after) {
    if (!after) return fmt::format(" | {} missing", fault(name, "missing"));
    if (!before) return " | new";
    if (!before->rate || !after->rate) return " | not timed";
    if (before->batch != after->batch) return " | another batch";
    const double change = *after->rate / *before->rate - 1;
    const double noise = noise_of(*before) + noise_of(*after);
    const std::string mark = std::abs(change) <= threshold_ ? std::string(green)
                             : std::abs(change) <= noise
                                 ? fmt::format("{} within noise of {:.1f}%", green, 100 * noise)
                             : change > 0 ? fmt::format("{} faster", bright)
                                          : fmt::format("{} slower", fault(name, "slower"));
    return fmt::format("{:+.2f}% | {}", 100 * change, mark);
  }

  std::string accuracy_line(const std::string& name, const ModelResult* before,
                            const ModelResult& after) {
    const std::string error = after.error ? fmt::format(", error {:.1e}", *after.error) : "";
    if (after.status == Status::Ok)
      return fmt::format("{} {}: passed{}", green, escaped(name), error);
    // One that ran before, however wrongly, and now doesn't is a new failure.
    const bool is_old = before && before->status != Status::Ok && (after.rate || !before->rate);
    const bool is_known = after.status == Status::KnownFailure || is_old;
    return fmt::format("{} {}: {}{}{}{}",
                       is_known ? std::string(warning) : fault(name, "newly failing"),
                       escaped(name), is_known ? "known failure" : "FAILED", error,
                       after.message.empty() ? "" : ": ", escaped(after.message));
  }

  double threshold_;
  std::string table_;
  std::string accuracy_;
  std::vector<std::string> faults_;
};

}  // namespace

Comparison compare(const SuiteResults& before, const SuiteResults& after, double threshold) {
  if (before.machine != after.machine) {
    fail("the results come from different machines: '{}' and '{}'", before.machine, after.machine);
  }
  Report report(threshold);
  for (const ModelResult& model : after.models)
    report.add(model.name, find(before, model.name), &model);
  for (const ModelResult& model : before.models) {
    if (!find(after, model.name)) report.add(model.name, &model, nullptr);
  }
  return report.finish(before, after);
}

}  // namespace gw
