# Drawing graphs and judging results needs no compiler, so the tests of the passes use it too.
add_library(gw_random STATIC bounds.cpp draw.cpp edit.cpp generator.cpp sample.cpp steps_anchors.cpp
  steps_control.cpp steps_movement.cpp steps_pointwise.cpp steps_weights.cpp)
target_include_directories(gw_random PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(gw_random PUBLIC gw_ops gw_reference)

add_library(gw_campaign STATIC campaign.cpp shrink.cpp trial.cpp)
target_link_libraries(gw_campaign PUBLIC gw_random gw_compiler gw_runtime)

add_executable(fuzz fuzz.cpp)
target_link_libraries(fuzz PRIVATE gw_campaign)
add_executable(random_test random_test.cpp regressions_test.cpp)
target_link_libraries(random_test PRIVATE gw_campaign GTest::gmock_main)
target_compile_options(random_test PRIVATE -O0)
target_precompile_headers(random_test REUSE_FROM test_headers)
target_precompile_headers(gw_random REUSE_FROM graph_headers)
target_precompile_headers(gw_campaign REUSE_FROM graph_headers)
add_test(NAME random COMMAND random_test)

set_target_properties(fuzz random_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
foreach(target gw_random gw_campaign fuzz random_test)
  graphweld_warnings(${target})
endforeach()
