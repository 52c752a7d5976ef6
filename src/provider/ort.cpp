#include "provider/ort.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <new>
#include <string_view>

namespace gw::provider {
namespace {

std::atomic<const OrtApi*> connected = nullptr;
std::atomic<uint32_t> release = 0;

}  // namespace

OrtStatus* connect(const OrtApiBase& base) noexcept {
  const std::string_view version = base.GetVersionString();
  uint32_t minor = 0;
  std::from_chars(version.data() + (version.find('.') + 1), version.data() + version.size(), minor);
  const OrtApi* api = base.GetApi(std::clamp<uint32_t>(minor, api_version, ORT_API_VERSION));
  if (!api)
    return base.GetApi(1)->CreateStatus(ORT_FAIL, "graphweld needs ONNX Runtime 1.23 or later");
  connected = api;
  release = minor;
  return nullptr;
}

const OrtApi& ort() { return *connected; }

uint32_t host_release() { return release; }

void check(OrtStatus* status) {
  if (!status) return;
  const Owned<OrtStatus> owned(status, ort().ReleaseStatus);
  throw Error(ort().GetErrorMessage(status));
}

OrtStatus* current_failure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return ort().CreateStatus(ORT_INVALID_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    return ort().CreateStatus(ORT_FAIL, "there is not enough memory");
  } catch (const std::exception& error) {
    return ort().CreateStatus(ORT_FAIL, error.what());
  } catch (...) {
    return ort().CreateStatus(ORT_FAIL, "graphweld met an unknown exception");
  }
}

TensorView view_of(const OrtValue* tensor) {
  const Owned<OrtTensorTypeAndShapeInfo> info(
      ask<OrtTensorTypeAndShapeInfo*>(ort().GetTensorTypeAndShape, tensor),
      ort().ReleaseTensorTypeAndShapeInfo);
  Dims dims(ask<size_t>(ort().GetDimensionsCount, info.get()));
  check(ort().GetDimensions(info.get(), dims.data(), dims.size()));
  const auto bytes = ask<size_t>(ort().GetTensorSizeInBytes, tensor);
  return {ask<ONNXTensorElementDataType>(ort().GetTensorElementType, info.get()),
          std::move(dims),
          {static_cast<const std::byte*>(ask<const void*>(ort().GetTensorData, tensor)), bytes}};
}

void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message,
         std::source_location place) {
  ort().ReleaseStatus(ort().Logger_LogMessage(logger, level, message.c_str(), place.file_name(),
                                              static_cast<int>(place.line()), provider_name));
}

}  // namespace gw::provider
