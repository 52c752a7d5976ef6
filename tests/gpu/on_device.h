// Tests that run kernels. GRAPHWELD_TEST_ARCH names the device.
#pragma once

#include "tests/support/compiled.h"

namespace gw {

class OnDevice : public testing::Test {
  void SetUp() override {
    if (!is_testing_a_gpu()) GTEST_SKIP() << "this needs a device";
  }
};

}  // namespace gw
