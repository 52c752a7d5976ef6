// Compiles a model with one float32 input at batch 1, saves it, and prints its first output for an
// input of ones.
//
//     compile_and_run MODEL.onnx OUT.weld
#include <graphweld/graphweld.hpp>
#include <iostream>

int main(int count, char** words) try {
  if (count != 3) {
    std::cerr << "usage: compile_and_run MODEL.onnx OUT.weld\n";
    return 2;
  }
  const graphweld::Program program =
      graphweld::compile(words[1], graphweld::CompileOptions().batch(1));
  program.save(words[2]);

  const graphweld::Port input = program.inputs().at(0);
  size_t elements = 1;
  for (const int64_t size : input.sizes) elements *= size < 0 ? 0 : static_cast<size_t>(size);
  const std::vector<float> ones(elements, 1);

  graphweld::Context context(program);
  context.set_input(input.name, ones.data(), input.sizes);
  context.run();
  const graphweld::TensorView result = context.output(program.outputs().at(0).name);
  for (size_t i = 0; i < result.count(); ++i) std::cout << result.elements<float>()[i] << '\n';
  return 0;
} catch (const graphweld::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return error.status();
}
