// Checks the C API's arguments, and turns exceptions into its statuses.
#pragma once

#include <graphweld/runtime.h>

#include <new>
#include <string_view>

#include "runtime/context.h"

namespace gw::capi {

template <typename Call>
gw_status guarded(const Call& call) noexcept {
  try {
    call();
    return GW_OK;
  } catch (const Cancelled& error) {
    return gw_report_error(GW_CANCELLED, error.what());
  } catch (const Error& error) {
    return gw_report_error(GW_BAD_INPUT, error.what());
  } catch (const std::bad_alloc&) {
    return gw_report_error(GW_BAD_INPUT, "there is not enough memory");
  } catch (const std::exception& error) {
    return gw_report_error(GW_INTERNAL_ERROR, error.what());
  }
}

template <typename Pointee>
Pointee* given(Pointee* pointer, std::string_view parameter) {
  if (!pointer) fail("the argument '{}' is NULL", parameter);
  return pointer;
}

// Leaves NULL in `*handle` if `make` throws.
template <typename Handle, typename Make>
gw_status create(Handle** handle, std::string_view parameter, const Make& make) {
  return guarded([&] {
    *given(handle, parameter) = nullptr;
    *handle = new Handle(make());
  });
}

}  // namespace gw::capi
