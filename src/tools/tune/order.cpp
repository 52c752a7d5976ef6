#include "tools/tune/order.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <string_view>
#include <utility>

namespace gw {
namespace {

// The candidate with the fewest penalty points goes next.
constexpr double for_each_further_field = 1.5;
constexpr double for_a_tried_value = 1;
constexpr double for_each_tried_value_of_the_field = 0.25;
constexpr double for_twice_the_cost = 2;
constexpr double for_a_new_algorithm = -2;

// A name, after the number of its stage, and a value.
using Field = std::pair<std::string, std::string_view>;

std::set<Field> fields_of(std::string_view text) {
  std::set<Field> fields;
  int stage = 0;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min({text.find(", ", start), text.find("; ", start), text.size()});
    const std::string_view field = text.substr(start, end - start);
    const size_t value = field.rfind(' ') + 1;
    fields.emplace(std::to_string(stage).append(field.substr(0, value)), field.substr(value));
    if (text.substr(end).starts_with(';')) ++stage;
    start = end + 2;
  }
  return fields;
}

// Schedules that differ in more than their numbers count as different algorithms.
std::string algorithm_of(std::string text) {
  std::erase_if(text, [](char letter) { return letter >= '0' && letter <= '9'; });
  return text;
}

struct Explored {
  std::set<std::string> algorithms;
  std::map<std::string, std::set<std::string_view>> values;  // By the field's name.
};

double penalty(const std::string& text, const std::set<Field>& best, Explored& explored) {
  if (!explored.algorithms.contains(algorithm_of(text))) return for_a_new_algorithm;
  double points = 0;
  int changed = 0;
  for (const Field& field : fields_of(text)) {
    if (best.contains(field)) continue;
    const std::set<std::string_view>& values = explored.values[field.first];
    points += for_each_tried_value_of_the_field * static_cast<double>(values.size());
    if (values.contains(field.second)) points += for_a_tried_value;
    if (changed++ > 0) points += for_each_further_field;
  }
  return points;
}

}  // namespace

std::optional<size_t> next_candidate(std::span<const DescribedCandidate> candidates, size_t best,
                                     const std::set<size_t>& tried) {
  Explored explored;
  for (const size_t index : tried) {
    explored.algorithms.insert(algorithm_of(candidates[index].text));
    for (const auto& [name, value] : fields_of(candidates[index].text))
      explored.values[name].insert(value);
  }
  const std::set<Field> best_fields = fields_of(candidates[best].text);
  const double least_cost = candidates.front().cost;

  std::optional<size_t> next;
  double fewest = std::numeric_limits<double>::infinity();
  for (size_t index = 0; index < candidates.size(); ++index) {
    if (tried.contains(index)) continue;
    const auto& [text, cost] = candidates[index];
    const double doublings = least_cost > 0 ? std::log2(cost / least_cost) : 0;
    const double points = penalty(text, best_fields, explored) + for_twice_the_cost * doublings;
    if (next && points >= fewest) continue;
    next = index;
    fewest = points;
  }
  return next;
}

}  // namespace gw
