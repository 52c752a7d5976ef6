# A project of its own, which builds against an installed graphweld:
#
#     cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 3.16)
project(graphweld_examples LANGUAGES C CXX)

find_package(graphweld 0.1 REQUIRED COMPONENTS runtime OPTIONAL_COMPONENTS compiler)

add_executable(run_weld c/run_weld.c)
target_link_libraries(run_weld PRIVATE graphweld::runtime)

if(graphweld_compiler_FOUND)
  add_executable(compile_and_run cpp/compile_and_run.cpp)
  target_compile_features(compile_and_run PRIVATE cxx_std_17)
  target_link_libraries(compile_and_run PRIVATE graphweld::compiler)
endif()
