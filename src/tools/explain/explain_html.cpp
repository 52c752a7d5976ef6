// Graphviz sees only numbered boxes and their sizes. Names reach the page as JSON, and its script
// sets them as text, so no name is ever parsed as DOT, markup or code.
#include "tools/explain/explain_html.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "tools/explain/drawing.h"
#include "tools/explain/explain.h"
#include "tools/explain/graphviz.h"
#include "tools/reports/text.h"

namespace gw {

// explain_html.html, with its style and its script. The build defines it.
extern const std::string_view explain_page;

namespace {

using Json = nlohmann::json;

// Of the page's monospace font, in points.
constexpr double character_width = 6.7;
constexpr size_t widest_line = 44;

size_t width_of(const Drawing::Box& box) {
  const size_t source = box.sources.empty() ? 0 : printable(box.sources.back()).size();
  const size_t heading = printable(box.title + " " + box.type).size();
  return std::clamp(std::max(heading, source * 9 / 10), size_t{14}, widest_line);
}

// The list also has the launches inside branches and loops, which aren't drawn.
void renumber_kernels(Drawing& drawing, const Plan& plan,
                      const std::vector<ExplainedKernel>& list) {
  for (Drawing::Box& box : drawing.boxes) {
    if (box.kernel == Drawing::no_kernel) continue;
    const auto listed = std::ranges::find(list, plan.launches[box.kernel].name, &Launch::name);
    box.kernel = static_cast<int>(listed - list.begin());
  }
}

std::string to_dot(const Drawing& drawing, const std::vector<ExplainedKernel>& kernels) {
  // The limits on iterations keep a large model's layout to seconds.
  std::string text =
      "digraph { ranksep=0.2; nodesep=0.25; nslimit=4; mclimit=0.5; fontname=Courier;\n"
      "node [shape=box fixedsize=true label=\"\"]; edge [arrowsize=0.6];\n";
  std::vector<std::string> clusters(kernels.size());
  for (size_t id = 0; id < drawing.boxes.size(); ++id) {
    const Drawing::Box& box = drawing.boxes[id];
    const double points = static_cast<double>(width_of(box) + 2) * character_width;
    (box.kernel == Drawing::no_kernel ? text : clusters[box.kernel]) += fmt::format(
        "{} [width={:.3f} height={}];\n", id, points / 72, box.sources.empty() ? 0.32 : 0.46);
  }
  for (size_t id = 0; id < kernels.size(); ++id) {
    if (clusters[id].empty()) continue;
    text += fmt::format("subgraph cluster{} {{ label=\"{}\";\n{}}}\n", id,
                        std::string(kernels[id].name.size() + 2, 'x'), clusters[id]);
  }
  for (const auto& [from, to] : drawing.arrows) text += fmt::format("{} -> {};\n", from, to);
  return text + "}\n";
}

Json names(const std::vector<std::string>& list) {
  Json shown = Json::array();
  for (const std::string& name : list) shown.push_back(printable(name));
  return shown;
}

std::string amount(const Size& size, std::string_view unit) {
  if (size.is_constant()) return with_prefix(static_cast<double>(size.constant()), unit);
  return printable(fmt::format("{} {}", to_string(size), unit));
}

std::string tasks_text(const ExplainedKernel& kernel, int threads) {
  if (!kernel.task_count) return "";
  return fmt::format("{} on {}", counted(*kernel.task_count, "task"), counted(threads, "thread"));
}

Json describe(const Explanation& explanation, const Drawing& drawing) {
  Json page{{"kernels", Json::array()}, {"declined", Json::array()}, {"boxes", Json::array()}};
  Size flops;
  for (const ExplainedKernel& kernel : explanation.kernels) {
    flops += kernel.flops;
    page["kernels"].push_back({{"name", kernel.name},
                               {"kind", kernel.kind},
                               {"depth", kernel.depth},
                               {"nodes", names(kernel.nodes)},
                               {"schedule", printable(kernel.schedule)},
                               {"tasks", tasks_text(kernel, explanation.threads)},
                               {"flops", amount(kernel.flops, "FLOP")},
                               {"bytes", amount(kernel.bytes, "B")}});
  }
  for (const auto& [nodes, reason] : explanation.declined) {
    page["declined"].push_back({{"nodes", names(nodes)}, {"reason", reason}});
  }
  for (const Drawing::Box& box : drawing.boxes) {
    page["boxes"].push_back({{"role", box.role},
                             {"title", printable(box.title)},
                             {"type", printable(box.type)},
                             {"nodes", names(box.sources)},
                             {"kernel", box.kernel},
                             {"original", box.original}});
  }
  page["totals"] = {counted(explanation.kernels.size(), "kernel"),
                    amount(explanation.weight_bytes, "B") + " of weights"};
  if (explanation.scratch_bytes) {
    page["totals"].push_back(amount(flops, "FLOP"));
    page["totals"].push_back(amount(*explanation.scratch_bytes, "B") + " of scratch");
  }
  return page;
}

// JSON in which nothing can end the script element that holds it.
std::string embeddable(const Json& json) {
  std::string text;
  for (const char character : json.dump()) {
    text += character == '<' ? std::string_view("\\u003c") : std::string_view(&character, 1);
  }
  return text;
}

}  // namespace

std::string explain_html(Model& model) {
  model.require_source("--html");
  const Explanation explanation = explain(model);
  Drawing drawing = draw(model.compilation());
  renumber_kernels(drawing, model.plan(), explanation.kernels);
  model.progress()("laying out the graph", 0, 0);

  Json data = describe(explanation, drawing);
  data["model"] = printable(std::filesystem::path(model.name()).filename().string());
  data["layout"] = Json::parse(lay_out(to_dot(drawing, explanation.kernels)), nullptr, false);
  if (!data["layout"].is_object()) fail("Graphviz's `dot` gave no layout in JSON");

  constexpr std::string_view slot = "{{data}}";
  return std::string(explain_page).replace(explain_page.find(slot), slot.size(), embeddable(data));
}

}  // namespace gw
