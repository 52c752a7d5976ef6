#include "format/modules.h"

#include <plan_generated.h>

#include "base/error.h"

namespace gw {

std::vector<std::byte> encode_modules(const Modules& modules) {
  schema::ModulesT stored;
  for (const auto& [function, image] : modules) {
    auto& module = stored.modules.emplace_back(std::make_unique<schema::ModuleT>());
    module->function = function;
    module->image.assign(image.begin(), image.end());
  }
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Modules::Pack(builder, &stored));
  const auto bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return {bytes.begin(), bytes.end()};
}

Modules decode_modules(std::span<const std::byte> bytes) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (!verifier.VerifyBuffer<schema::Modules>(nullptr))
    fail("the file is damaged: its GPU code can't be read. Copy or compile it again");
  Modules modules;
  for (const auto* module : *flatbuffers::GetRoot<schema::Modules>(bytes.data())->modules())
    modules[module->function()->str()].assign(module->image()->begin(), module->image()->end());
  return modules;
}

}  // namespace gw
