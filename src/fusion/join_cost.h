// Whether running two kernels line by line saves more memory traffic than it repeats work.
#pragma once

#include "fusion/kernel.h"
#include "fusion/options.h"

namespace gw {

// Nothing if it pays to hand `image` from the producer's last stage to the consumer.
std::optional<std::string> why_joining_costs_more(const Kernel& producer, const Kernel& consumer,
                                                  Value image, const FusionOptions& options);

}  // namespace gw
