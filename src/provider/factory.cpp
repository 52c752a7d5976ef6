// The library's entry points, and the factory through which ONNX Runtime makes each session's
// provider.
#include <map>
#include <memory>
#include <span>
#include <string>

#include "provider/provider.h"

namespace gw::provider {
namespace {

std::map<std::string, std::string> configuration(const OrtSessionOptions* options) {
  const Owned<OrtKeyValuePairs> pairs(
      ask<OrtKeyValuePairs*>(ort().GetSessionOptionsConfigEntries, options),
      ort().ReleaseKeyValuePairs);
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  ort().GetKeyValuePairs(pairs.get(), &keys, &values, &count);
  std::map<std::string, std::string> entries;
  for (size_t index = 0; index < count; ++index) entries[keys[index]] = values[index];
  return entries;
}

// We offer the CPU, as that is where our inputs and outputs lie, whatever the target.
OrtStatus* list_devices(OrtEpFactory* factory, const OrtHardwareDevice* const* devices,
                        size_t count, OrtEpDevice** offered, size_t room,
                        size_t* offered_count) noexcept {
  *offered_count = 0;
  for (const OrtHardwareDevice* device : std::span(devices, count)) {
    if (room == 0 || ort().HardwareDevice_Type(device) != OrtHardwareDeviceType_CPU) continue;
    OrtStatus* status =
        ort().GetEpApi()->CreateEpDevice(factory, device, nullptr, nullptr, offered);
    if (!status) *offered_count = 1;
    return status;
  }
  return nullptr;
}

OrtStatus* create_provider(OrtEpFactory*, const OrtHardwareDevice* const*,
                           const OrtKeyValuePairs* const*, size_t, const OrtSessionOptions* options,
                           const OrtLogger* logger, OrtEp** provider) noexcept {
  *provider = nullptr;
  return guarded([&] {
    *provider = std::make_unique<Provider>(read_settings(configuration(options)), logger).release();
  });
}

// For an allocator, a way to copy, or a stream. Null chooses the CPU's own.
constexpr auto create_none = [](auto... arguments) noexcept -> OrtStatus* {
  *std::get<sizeof...(arguments) - 1>(std::tuple(arguments...)) = nullptr;
  return nullptr;
};

OrtEpFactory make_factory() {
  OrtEpFactory factory{};
  factory.ort_version_supported = api_version;
  factory.GetName = [](const OrtEpFactory*) noexcept { return provider_name; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "graphweld"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept { return GRAPHWELD_VERSION; };
  factory.GetSupportedDevices = list_devices;
  factory.CreateEp = create_provider;
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };
  factory.CreateAllocator = create_none;
  factory.ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory.CreateDataTransfer = create_none;
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  factory.CreateSyncStreamForDevice = create_none;
  return factory;
}

}  // namespace
}  // namespace gw::provider

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime looks for these names.
extern "C" [[gnu::visibility("default")]] OrtStatus* CreateEpFactories(
    const char* /*registered_name*/, const OrtApiBase* base, const OrtLogger* /*logger*/,
    OrtEpFactory** factories, size_t room, size_t* count) noexcept {
  *count = 0;
  if (OrtStatus* status = gw::provider::connect(*base)) return status;
  return gw::provider::guarded([&] {
    if (room == 0) gw::fail("ONNX Runtime has no room for a provider's factory");
    factories[0] = std::make_unique<OrtEpFactory>(gw::provider::make_factory()).release();
    *count = 1;
  });
}

extern "C" [[gnu::visibility("default")]] OrtStatus* ReleaseEpFactory(
    OrtEpFactory* factory) noexcept {
  delete factory;
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
