#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "tools/reports/reports.h"
#include "tools/reports/text.h"

namespace gw {
namespace {

constexpr size_t all = std::numeric_limits<size_t>::max();

std::string listed(const std::vector<std::string>& names, size_t most = all) {
  const std::string shown =
      fmt::to_string(fmt::join(std::span(names).first(std::min(most, names.size())), ", "));
  return names.size() <= most ? shown : fmt::format("{} and {} more", shown, names.size() - most);
}

std::string section(std::string_view title, std::string_view alignments, std::vector<Row> rows) {
  return rows.empty() ? "" : fmt::format("\n{}\n{}", title, table(alignments, std::move(rows)));
}

std::string byte_text(int64_t bytes) { return with_prefix(static_cast<double>(bytes), "B"); }

std::string amount_text(const Size& size, std::string_view unit) {
  if (size.is_constant()) return with_prefix(static_cast<double>(size.constant()), unit);
  return fmt::format("{} {}", to_string(size), unit);
}

// Three digits, or all that stand before the point.
std::string figure(double value) {
  return value >= 99.95 ? fmt::format("{:.1f}", value) : fmt::format("{:.3g}", value);
}

std::vector<Row> port_rows(const std::vector<ModelSummary::Port>& ports) {
  std::vector<Row> rows;
  for (const auto& [name, type, sizes] : ports) {
    rows.push_back({name, type + (sizes ? '[' + listed(*sizes) + ']' : " of unknown rank")});
  }
  return rows;
}

std::vector<Row> count_rows(const std::map<std::string, int64_t>& counts) {
  std::vector<Row> rows;
  for (const auto& [name, count] : counts) rows.push_back({name, fmt::to_string(count)});
  return rows;
}

std::string bisection_text(const Bisection& bisection) {
  switch (bisection.culprit) {
    case Bisection::Culprit::Passes:
      return fmt::format("The graph passes are at fault, not a kernel. They change '{}': {}",
                         bisection.name, bisection.difference.detail);
    case Bisection::Culprit::Kernel:
      return fmt::format("The first kernel that is off is {} ({}), from {}: {}", bisection.name,
                         bisection.kind, listed(bisection.nodes), bisection.difference.detail);
    case Bisection::Culprit::None: break;
  }
  return "The graph passes and every kernel agree with the reference.";
}

std::string kernel_timings(const std::vector<KernelTiming>& kernels) {
  if (kernels.empty()) return "";
  double total_ms = 0;
  std::map<std::string, double> ms_by_kind;
  for (const KernelTiming& kernel : kernels) {
    total_ms += kernel.median_ms;
    ms_by_kind[kernel.launch.kind] += kernel.median_ms;
  }
  const auto time = [](double ms) { return fmt::format("{:.4f}", ms); };
  const auto share = [&](double ms) { return fmt::format("{:.1f}%", 100 * ms / total_ms); };
  std::vector<Row> rows{{"kernel", "kind", "ms", "share", "GFLOP/s", "GB/s", "nodes"}};
  const auto add_rows = [&](const auto& add_inner, const std::vector<KernelTiming>& list,
                            const std::string& indent) -> void {
    for (const KernelTiming& kernel : list) {
      const std::string repeats = kernel.launches > 1 ? fmt::format(" x{}", kernel.launches) : "";
      rows.push_back(
          {indent + kernel.launch.name + repeats, kernel.launch.kind, time(kernel.median_ms),
           share(kernel.median_ms), fmt::format("{:.1f}", kernel.gflops()),
           fmt::format("{:.1f}", kernel.gigabytes_a_second()), listed(kernel.launch.nodes, 2)});
      add_inner(add_inner, kernel.inside, indent + "  ");
    }
  };
  add_rows(add_rows, kernels, "");
  rows.emplace_back();
  for (const auto& [kind, ms] : ms_by_kind) rows.push_back({"total", kind, time(ms), share(ms)});
  return table("<<>>>><", std::move(rows)) + '\n';
}

std::string kernel_text(const ExplainedKernel& kernel) {
  std::vector<std::string> lines{fmt::format("{} ({}): {}, {}", kernel.name, kernel.kind,
                                             amount_text(kernel.flops, "FLOP"),
                                             amount_text(kernel.bytes, "B"))};
  if (kernel.task_count) lines[0] += ", " + counted(*kernel.task_count, "task");
  if (!kernel.branch.empty()) lines[0] += fmt::format(", in the {} branch", kernel.branch);
  if (!kernel.schedule.empty()) lines.push_back("  schedule: " + kernel.schedule);
  for (const std::string& node : kernel.nodes) lines.push_back("  " + node);
  const std::string indent(size_t{4} * kernel.depth, ' ');
  std::string text;
  for (const std::string& line : lines) text += indent + printable(line) + '\n';
  return text;
}

// Each reason once, in the order of first use, over the fusions that were declined for it.
std::vector<Row> declined_rows(const std::vector<Declined>& declined) {
  std::vector<std::string> reasons;
  std::map<std::string, std::vector<Row>> fusions;
  for (const auto& [nodes, reason] : declined) {
    if (!fusions.contains(reason)) reasons.push_back(reason);
    fusions[reason].push_back({"  " + listed(nodes)});
  }
  std::vector<Row> rows;
  for (const std::string& reason : reasons) {
    const std::vector<Row>& group = fusions.at(reason);
    rows.push_back({fmt::format("{} ({})", reason, counted(group.size(), "fusion"))});
    rows.insert(rows.end(), group.begin(), group.end());
  }
  return rows;
}

Row summary_row(const std::string& name, const Tensor& tensor) {
  Row row{name, describe_type(tensor.dtype(), to_shape(tensor.dims()))};
  if (tensor.count() == 0) return row;
  double least = std::numeric_limits<double>::quiet_NaN();
  double most = least;
  double sum = 0;
  std::vector<std::string> first;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    least = std::fmin(least, tensor.double_at(i));
    most = std::fmax(most, tensor.double_at(i));
    sum += tensor.double_at(i);
    if (i <= 6) first.push_back(i < 6 ? element_text(tensor, i) : "...");
  }
  for (const double value : {least, most, sum / static_cast<double>(tensor.count())}) {
    row.push_back(fmt::format("{:.6g}", value));
  }
  row.push_back(listed(first));
  return row;
}

}  // namespace

std::string describe_needs(const std::string& machine, const std::vector<std::string>& features) {
  return features.empty() ? machine : fmt::format("{} with {}", machine, listed(features));
}

std::string text_report(const Inspection& inspection) {
  const auto& [summary, code, states] = inspection;
  std::vector<Row> facts;
  if (code) facts.push_back({"needs", describe_needs(code->machine, code->features)});
  if (code) facts.push_back({"code for", listed(code->architectures)});
  const bool is_onnx = summary.format == ModelFormat::Onnx;
  if (!code) facts.push_back({is_onnx ? "opset" : "version", fmt::to_string(summary.opset)});
  if (!summary.producer.empty()) facts.push_back({"producer", summary.producer});
  facts.push_back({"weights", byte_text(summary.weight_bytes)});
  if (!summary.size_names.empty()) facts.push_back({"open sizes", listed(summary.size_names)});
  std::vector<Row> metadata;
  for (const auto& [key, value] : summary.metadata) metadata.push_back({key, value});
  std::vector<Row> unsupported;
  for (const std::string& name : summary.unsupported) unsupported.push_back({name});

  const char* source_title = is_onnx ? "ONNX model\n" : "TensorFlow graph\n";
  return (code ? "Compiled model\n" : source_title) + table("<<", facts) +
         section("Inputs", "<<", port_rows(summary.inputs)) +
         section("Outputs", "<<", port_rows(summary.outputs)) +
         section("States", "<<", port_rows(states)) + section("Metadata", "<<", metadata) +
         section(code ? "Kernels" : "Operators", "<>",
                 count_rows(code ? code->kernel_counts : summary.operator_counts)) +
         section("Unsupported operators", "<", unsupported);
}

std::string text_report(const Verification& verification) {
  std::vector<Row> rows;
  for (const auto& [name, outcome, drift] : verification.checks) {
    rows.push_back({name, outcome.passed ? "ok" : "FAILED",
                    fmt::format("error {:.2e}", outcome.error) +
                        (drift ? fmt::format(", drift {:.2e}", *drift) : ""),
                    outcome.detail});
  }
  for (const std::string& name : verification.unchecked) rows.push_back({name, "not checked"});
  std::string text = table("<<<<", std::move(rows));
  if (verification.bisection) text += printable(bisection_text(*verification.bisection)) + '\n';
  const Verification::Check* failure = verification.first_failure();
  if (!failure) return text + "passed\n";
  return text + fmt::format("FAILED: the first that differs is '{}'\n", printable(failure->name));
}

std::string text_report(const Timing& timing) {
  std::vector<Row> rows{
      {"median", figure(timing.median_ms()) + " ms"},
      {"min", figure(timing.samples_ms.front()) + " ms"},
      {"p99", figure(timing.p99_ms()) + " ms"},
      {"rate", fmt::format("{} a second at batch {}", figure(timing.rate()), timing.batch)},
      {"over", fmt::format("{} on {}", counted(timing.samples_ms.size(), "run"),
                           counted(timing.threads, "thread"))}};
  if (const auto& decoding = timing.decoding) {
    rows.insert(rows.begin(),
                {{"prompt", fmt::format("{} tokens a second, for a prompt of {} in {} ms",
                                        figure(timing.prompt_rate()), decoding->prompt,
                                        figure(decoding->prompt_ms))},
                 {"decode", fmt::format("{} tokens a second, after a past of {}. One step:",
                                        figure(timing.rate()), decoding->past)}});
  }
  return kernel_timings(timing.kernels) + table("<<", std::move(rows));
}

std::string text_report(const Explanation& explanation) {
  std::string text;
  for (const ExplainedKernel& kernel : explanation.kernels) text += kernel_text(kernel);
  const std::string scratch =
      explanation.scratch_bytes
          ? byte_text(*explanation.scratch_bytes)
          : fmt::format("depends on {}: set sizes with --dim", listed(explanation.open_sizes));
  return text + section("Declined fusions", "<", declined_rows(explanation.declined)) +
         section("In all", "<<",
                 {{"kernels", fmt::to_string(explanation.kernels.size())},
                  {"threads", fmt::to_string(explanation.threads)},
                  {"weights", byte_text(explanation.weight_bytes)},
                  {"scratch", scratch}});
}

std::string text_report(const std::vector<TensorInfo>& ports, const std::vector<Tensor>& outputs) {
  std::vector<Row> rows{{"output", "type", "min", "max", "mean", "values"}};
  for (size_t i = 0; i < outputs.size(); ++i)
    rows.push_back(summary_row(ports[i].name, outputs[i]));
  return table("<<>>><", std::move(rows));
}

}  // namespace gw
