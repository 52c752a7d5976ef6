// Lets Python stop and time the runs that a thread makes, whichever program they are of.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <string_view>

#include "runtime/context.h"

namespace gw::python {

// Calls `work`. Meanwhile this thread's runs throw Cancelled once the first byte of the bytearray
// `stop` isn't 0, and add their launches to the list `launches`. Either may be None.
nanobind::object watch(nanobind::handle work, nanobind::handle stop, nanobind::handle launches);

// A run's progress callback, which heeds signals too.
void check_interruptions(std::string_view activity, int64_t done, int64_t total);

// Runs tentatively, with the GIL released.
void run_watched(Context& context);

}  // namespace gw::python
