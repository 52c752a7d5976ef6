# Read by llama-cpp-python's build. It leaves out the parts of llama.cpp that no benchmark calls,
# which would take longer to compile than the rest.
set(LLAMA_BUILD_COMMON OFF)
set(LLAVA_BUILD OFF)
