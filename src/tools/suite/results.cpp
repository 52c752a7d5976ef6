#include "tools/suite/results.h"

#include <array>
#include <cmath>

#include "tools/suite/json_file.h"

namespace gw {
namespace {

constexpr std::array<std::string_view, 4> status_names{"ok", "known_failure", "wrong", "error"};

Json to_json(const ModelResult& model) {
  return {{"name", model.name},
          {"status", status_names[static_cast<size_t>(model.status)]},
          {"message", model.message},
          {"batch", model.batch},
          {"rate", model.rate ? Json(*model.rate) : Json()},
          {"samples_ms", model.samples_ms},
          {"verify", model.verify.empty() ? Json() : Json::parse(model.verify)}};
}

double positive(const Json& number, std::string_view field) {
  if (!number.is_number() || !(number.get<double>() > 0)) {
    fail("expected a number above 0 in '{}', but found {}", field, number.dump());
  }
  return number.get<double>();
}

ModelResult read_result(const std::string& name, const Json& json) {
  const auto status = json.at("status").get<std::string>();
  const auto* known = std::ranges::find(status_names, status);
  if (known == status_names.end()) {
    fail("expected one of {} as the status, but found '{}'", fmt::join(status_names, ", "), status);
  }
  ModelResult model{name, static_cast<ModelResult::Status>(known - status_names.begin()),
                    json.value("message", "")};
  if (!member(json, "batch").is_null()) model.batch = json["batch"].get<int64_t>();
  if (!member(json, "rate").is_null() && json["rate"] != 0)
    model.rate = positive(json["rate"], "rate");
  for (const Json& sample : member(json, "samples_ms"))
    model.samples_ms.push_back(positive(sample, "samples_ms"));
  const Json verify = member(json, "verify");
  if (verify.is_null()) return model;
  if (!verify.at("passed").get<bool>() && model.status == ModelResult::Status::Ok) {
    model.status = ModelResult::Status::Wrong;
  }
  for (const Json& output : member(verify, "outputs")) {
    const Json error = member(output, "error");
    model.error =
        std::max(model.error.value_or(0), error.is_null() ? HUGE_VAL : error.get<double>());
  }
  return model;
}

std::string as_text(const Json& json) {
  return json.is_string() ? json.get<std::string>() : json.is_null() ? "" : json.dump();
}

}  // namespace

std::string to_json(const SuiteResults& results) {
  Json json{{"version", 1},
            {"label", results.label},
            {"machine", results.machine},
            {"models", Json::array()}};
  for (const ModelResult& model : results.models) json["models"].push_back(to_json(model));
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

SuiteResults read_results(const std::filesystem::path& path) {
  SuiteResults results;
  const Json json = read_model_list(path, [&](const std::string& name, const Json& model) {
    results.models.push_back(read_result(name, model));
  });
  results.label = as_text(member(json, "label"));
  results.machine = as_text(member(json, "machine"));
  return results;
}

}  // namespace gw
