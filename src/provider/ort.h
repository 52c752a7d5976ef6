// ONNX Runtime's C API, with exceptions on our side of it and statuses on theirs.
#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <source_location>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/tensor.h"

namespace gw::provider {

inline constexpr const char* provider_name = "GraphweldExecutionProvider";
// We fill in nothing that is newer, and call nothing newer without asking `host_release`.
inline constexpr uint32_t api_version = 23;
static_assert(ORT_API_VERSION >= 24, "the provider needs ONNX Runtime 1.24's headers");

// Gives a status if that release is too old. Nothing below works until this has succeeded.
OrtStatus* connect(const OrtApiBase& base) noexcept;
const OrtApi& ort();
// Such as 24, for ONNX Runtime 1.24.
uint32_t host_release();

// Throws a failure as an Error.
void check(OrtStatus* status);

// Call this while handling an exception.
OrtStatus* current_failure() noexcept;

template <typename Work>
OrtStatus* guarded(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (...) {
    return current_failure();
  }
}

// What a function gives through its last parameter.
template <typename Result, typename Function, typename... Arguments>
Result ask(Function function, Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

// What a pair of functions count and then list.
template <typename Item, typename Count, typename List, typename Owner>
std::vector<const Item*> ask_all(Count count, List list, const Owner* owner) {
  std::vector<const Item*> items(ask<size_t>(count, owner));
  if (!items.empty()) check(list(owner, items.data(), items.size()));
  return items;
}

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

// A tensor of ONNX Runtime's, whose elements stay where they are.
struct TensorView {
  int element_type = 0;  // ONNX's number.
  Dims dims;
  std::span<const std::byte> bytes;
};
TensorView view_of(const OrtValue* tensor);

void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message,
         std::source_location place = std::source_location::current());

}  // namespace gw::provider
