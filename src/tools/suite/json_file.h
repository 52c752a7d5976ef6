// Reads the JSON files of `suite` and `compare`.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "base/mapped_file.h"
#include "import/common/context.h"

namespace gw {

using Json = nlohmann::ordered_json;

// Calls `read_model` on each of the file's "models", whose names differ, and gives the whole.
template <typename ReadModel>
Json read_model_list(const std::filesystem::path& path, const ReadModel& read_model) {
  const MappedFile file(path);
  return within(path.string(), [&] {
    std::string where;
    try {
      const auto* text = reinterpret_cast<const char*>(file.bytes().data());
      Json json = Json::parse(text, text + file.bytes().size());
      if (json.at("version") != 1) fail("expected version 1, but found {}", json["version"].dump());
      if (!json.at("models").is_array()) fail("expected a list as 'models'");
      std::set<std::string> names;
      for (const Json& model : json["models"]) {
        const auto name = model.at("name").get<std::string>();
        if (!names.insert(name).second) fail("two models are named '{}'", name);
        where = fmt::format("model '{}'", name);
        within(where, [&] { read_model(name, model); });
        where.clear();
      }
      return json;
    } catch (const Json::exception& error) {
      const std::string_view message = error.what();
      fail("{}{}{}", where, where.empty() ? "" : ": ", message.substr(message.find(' ') + 1));
    }
  });
}

// The member, or null if there is none.
inline Json member(const Json& object, const char* key) { return object.value(key, Json()); }

}  // namespace gw
