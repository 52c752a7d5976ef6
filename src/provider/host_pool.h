// Keeps the workers of ONNX Runtime's pool off the cores while ours need them.
#pragma once

#include <functional>

#include "provider/ort.h"

namespace gw::provider {

// Throws what `work` threw.
void while_host_workers_sleep(const OrtKernelContext* call, const std::function<void()>& work);

}  // namespace gw::provider
