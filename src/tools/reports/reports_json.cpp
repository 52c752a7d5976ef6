#include "tools/reports/reports.h"
#include "tools/suite/json_file.h"

namespace gw {
namespace {

std::string dump(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

template <typename Item, typename Convert>
Json array_of(const std::vector<Item>& items, const Convert& convert) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(convert(item));
  return array;
}

Json number_or_null(const Size& size) {
  return size.is_constant() ? Json(size.constant()) : Json();
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json number_or_name(const std::string& size) {
  const Json number = Json::parse(size, nullptr, /*allow_exceptions=*/false);
  return number.is_number_unsigned() ? number : Json(size);
}

Json port_json(const ModelSummary::Port& port) {
  return {{"name", port.name},
          {"type", port.element_type},
          {"shape", port.sizes ? array_of(*port.sizes, number_or_name) : Json()}};
}

Json kernel_json(const Launch& kernel, std::optional<int64_t> tasks) {
  return {{"name", kernel.name},
          {"kind", kernel.kind},
          {"nodes", kernel.nodes},
          {"flops", number_or_null(kernel.flops)},
          {"bytes", number_or_null(kernel.bytes)},
          {"schedule", text_or_null(kernel.schedule)},
          {"compute", text_or_null(kernel.compute)},
          {"tasks", tasks ? Json(*tasks) : Json()}};
}

Json timed_kernel_json(const KernelTiming& kernel) {
  Json json = kernel_json(kernel.launch, kernel.tasks);
  json.update({{"flops", kernel.flops},
               {"bytes", kernel.bytes},
               {"median_ms", kernel.median_ms},
               {"gflops", kernel.gflops()},
               {"gb_per_s", kernel.gigabytes_a_second()},
               {"launches", kernel.launches}});
  if (!kernel.inside.empty()) json["kernels"] = array_of(kernel.inside, timed_kernel_json);
  return json;
}

Json check_json(const Verification::Check& check) {
  Json json{{"name", check.name},
            {"passed", check.difference.passed},
            {"error", check.difference.error},
            {"detail", check.difference.detail}};
  if (check.drift) json["drift"] = *check.drift;
  return json;
}

Json bisection_json(const Bisection& bisection) {
  if (bisection.culprit == Bisection::Culprit::None) return {{"culprit", nullptr}};
  return {{"culprit", bisection.culprit == Bisection::Culprit::Kernel ? "kernel" : "passes"},
          {"name", bisection.name},
          {"nodes", bisection.nodes},
          {"error", bisection.difference.error},
          {"detail", bisection.difference.detail}};
}

}  // namespace

std::string json_report(const Inspection& inspection) {
  const auto& [summary, code, states] = inspection;
  const bool is_onnx = summary.format == ModelFormat::Onnx;
  const char* source_format = is_onnx ? "onnx" : "tensorflow";
  Json json{{"format", code ? "weld" : source_format},
            {"inputs", array_of(summary.inputs, port_json)},
            {"outputs", array_of(summary.outputs, port_json)},
            {"size_names", summary.size_names},
            {"metadata", summary.metadata},
            {"weight_bytes", summary.weight_bytes}};
  if (code) {
    json.update({{"machine", code->machine},
                 {"cpu_features", code->features},
                 {"architectures", code->architectures},
                 {"kernels", code->kernel_counts}});
    if (!states.empty()) json["states"] = array_of(states, port_json);
  } else {
    json.update({{"producer", summary.producer},
                 {is_onnx ? "opset" : "version", summary.opset},
                 {"operators", summary.operator_counts},
                 {"unsupported", summary.unsupported}});
  }
  return dump(json);
}

std::string json_report(const Verification& verification) {
  const Verification::Check* failure = verification.first_failure();
  Json json{{"passed", failure == nullptr},
            {"outputs", array_of(verification.checks, check_json)},
            {"first_failure", failure ? Json(failure->name) : Json()},
            {"unchecked", verification.unchecked}};
  if (verification.bisection) json["bisect"] = bisection_json(*verification.bisection);
  return dump(json);
}

std::string json_report(const Timing& timing) {
  Json json{{"median_ms", timing.median_ms()},
            {"min_ms", timing.samples_ms.front()},
            {"p99_ms", timing.p99_ms()},
            {"rate", timing.rate()},
            {"iterations", timing.samples_ms.size()},
            {"threads", timing.threads},
            {"batch", timing.batch}};
  if (const auto& decoding = timing.decoding) {
    json.update({{"prompt", decoding->prompt},
                 {"prompt_ms", decoding->prompt_ms},
                 {"prompt_tokens_per_s", timing.prompt_rate()},
                 {"past", decoding->past},
                 {"decode_tokens_per_s", timing.rate()}});
  }
  if (!timing.kernels.empty()) json["kernels"] = array_of(timing.kernels, timed_kernel_json);
  return dump(json);
}

std::string json_report(const Explanation& explanation) {
  const auto explained_json = [](const ExplainedKernel& kernel) {
    Json json = kernel_json(kernel, kernel.task_count);
    json.update({{"parent", text_or_null(kernel.parent)}, {"branch", text_or_null(kernel.branch)}});
    return json;
  };
  const auto declined_json = [](const Declined& declined) {
    return Json{{"nodes", declined.nodes}, {"reason", declined.reason}};
  };
  return dump(
      {{"kernels", array_of(explanation.kernels, explained_json)},
       {"threads", explanation.threads},
       {"declined", array_of(explanation.declined, declined_json)},
       {"scratch_bytes", explanation.scratch_bytes ? Json(*explanation.scratch_bytes) : Json()},
       {"weight_bytes", explanation.weight_bytes}});
}

}  // namespace gw
