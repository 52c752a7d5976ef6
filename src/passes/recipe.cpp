#include "passes/recipe.h"

#include <fmt/format.h>

#include <sstream>

#include "base/error.h"

namespace gw {

std::string to_text(const Recipe& recipe) {
  std::string text;
  if (recipe.weights)
    text += fmt::format("weights {} {}\n", to_string(*recipe.weights), recipe.group_size);
  if (recipe.weights && is_integer(*recipe.weights) && recipe.fits_weights) text += "fitted\n";
  if (recipe.compute) text += fmt::format("compute {}\n", to_string(*recipe.compute));
  if (recipe.state_type) text += fmt::format("state {}\n", to_string(*recipe.state_type));
  if (!recipe.ranges) return text;
  text += "int8\n";
  for (const auto& [least, most] : *recipe.ranges)
    text += fmt::format("range {} {}\n", least, most);
  return text;
}

Recipe parse_recipe(const std::string& text) {
  Recipe recipe{.fits_weights = false};
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (word == "weights" && words >> word >> recipe.group_size && recipe.group_size > 0) {
      recipe.weights = parse_dtype(word);
    } else if (word == "fitted") {
      recipe.fits_weights = true;
    } else if (word == "compute" && words >> word) {
      recipe.compute = parse_compute("its note on lossy options", word);
    } else if (word == "state" && words >> word) {
      recipe.state_type = parse_dtype(word);
    } else if (word == "int8") {
      recipe.ranges.emplace();
    } else if (ValueRange range;
               word == "range" && recipe.ranges && words >> range.least >> range.most) {
      recipe.ranges->push_back(range);
    } else {
      fail("its note on lossy options can't be read at '{}'", word);
    }
  }
  return recipe;
}

}  // namespace gw
