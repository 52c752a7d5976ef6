#include "provider/ep_context.h"

#include <fmt/format.h>

#include <filesystem>
#include <limits>

#include "import/common/context.h"
#include "import/onnx/external_data.h"

namespace gw::provider {
namespace {

namespace fs = std::filesystem;

constexpr const char* context_domain = "com.microsoft";
constexpr const char* context_type = "EPContext";

// Empty if the node lacks it.
std::string attribute(const HostNode& node, std::string_view name, OrtOpAttrType type) {
  for (const auto* each :
       ask_all<OrtOpAttr>(ort().Node_GetNumAttributes, ort().Node_GetAttributes, node.handle)) {
    if (ask<const char*>(ort().OpAttr_GetName, each) == name) return attribute_bytes(each, type);
  }
  return "";
}

// Empty for a model that was given as bytes.
fs::path model_path(const OrtGraph* graph) {
  return ask<const char*>(ort().Graph_GetModelPath, graph);
}

// Where ONNX Runtime will write the precompiled model, or nothing if that isn't to a file.
fs::path destination(const OrtGraph* graph, const ContextSettings& settings) {
  if (!settings.model.empty()) return settings.model;
  fs::path source = model_path(graph);
  return source.empty() ? source : source.replace_filename(source.stem().string() + "_ctx.onnx");
}

class Attributes {
 public:
  void add(const char* name, int64_t value) { add(name, &value, 1, ORT_OP_ATTR_INT); }
  void add(const char* name, std::string_view text) {
    if (text.size() > std::numeric_limits<int>::max())
      fail("a program of over 2 GB can't be embedded. Set ep.context_embed_mode to 0");
    add(name, text.data(), static_cast<int>(text.size()), ORT_OP_ATTR_STRING);
  }

  // CreateNode copies the attributes, and sets to null those that it has released.
  std::vector<OrtOpAttr*> handles;

  Attributes() = default;
  Attributes(const Attributes&) = delete;
  Attributes& operator=(const Attributes&) = delete;
  ~Attributes() {
    for (OrtOpAttr* handle : handles) {
      if (handle) ort().ReleaseOpAttr(handle);
    }
  }

 private:
  void add(const char* name, const void* data, int length, OrtOpAttrType type) {
    check(ort().CreateOpAttr(name, data, length, type, &handles.emplace_back()));
  }
};

std::vector<const char*> names_of(const std::vector<HostValue>& values) {
  std::vector<const char*> names;
  for (const HostValue& value : values) names.push_back(value.name.c_str());
  return names;
}

}  // namespace

bool is_our_context(const HostNode& node) {
  return node.domain == context_domain && node.type == context_type && !node.is_taken &&
         attribute(node, "source", ORT_OP_ATTR_STRING) == provider_name;
}

Program load_context(const HostNode& node, const OrtGraph* graph, const Settings& settings) {
  return within(fmt::format("node '{}' ({})", node.name, node.type), [&] {
    const std::string content = attribute(node, "ep_cache_context", ORT_OP_ATTR_STRING);
    const bool is_embedded =
        attribute(node, "embed_mode", ORT_OP_ATTR_INT) != std::string(sizeof(int64_t), '\0');
    if (is_embedded) return Program::load(std::as_bytes(std::span(content)), settings.options.load);
    const fs::path model = model_path(graph).empty() ? settings.context.model : model_path(graph);
    if (model.empty()) {
      fail(
          "its program is in the file '{}', so give the model by its path, or set "
          "ep.context_file_path to that",
          content);
    }
    return Program::load(onnx::find_external_data(model, content), settings.options.load);
  });
}

Owned<OrtNode> save_context(const Program& program, const HostNode& fused, size_t number,
                            const OrtGraph* graph, const ContextSettings& settings) {
  const std::string name = settings.node_prefix + fused.name;
  const fs::path model = destination(graph, settings);
  const bool embeds = settings.embeds || model.empty();
  Attributes attributes;
  if (embeds) {
    const std::span<const std::byte> bytes = program.file().bytes;
    attributes.add("ep_cache_context", {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  } else {
    const std::string file = fmt::format("{}_graphweld_{}.weld", model.stem().string(), number);
    program.save(model.parent_path() / file);
    attributes.add("ep_cache_context", file);
  }
  attributes.add("embed_mode", int64_t{embeds});
  attributes.add("main_context", int64_t{1});
  attributes.add("source", provider_name);
  attributes.add("partition_name", name);
  attributes.add("ep_sdk_version", GRAPHWELD_VERSION);
  attributes.add("hardware_architecture", program.file().machine);

  const OrtModelEditorApi* editor = ort().GetModelEditorApi();
  if (!editor) fail("this build of ONNX Runtime can't write precompiled models");
  const std::vector<const char*> inputs = names_of(fused.inputs);
  const std::vector<const char*> outputs = names_of(fused.outputs);
  return {ask<OrtNode*>(editor->CreateNode, context_type, context_domain, name.c_str(),
                        inputs.data(), inputs.size(), outputs.data(), outputs.size(),
                        attributes.handles.data(), attributes.handles.size()),
          ort().ReleaseNode};
}

}  // namespace gw::provider
