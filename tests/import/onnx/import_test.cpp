// What the importer's API promises of the graph. The Python tests check operators' values.
#include "import/onnx/import.h"

#include <gmock/gmock.h>
#include <schema.pb.h>
#include <unistd.h>

#include <fstream>
#include <limits>

#include "base/error.h"
#include "reference/interpreter.h"
#include "tests/support/tensors.h"

namespace gw {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::ThrowsMessage;
using Names = std::vector<std::string>;

class OnnxImport : public testing::Test {
 protected:
  OnnxImport() {
    model.set_ir_version(10);
    model.add_opset_import()->set_version(20);
  }
  ~OnnxImport() override { std::filesystem::remove(path); }

  // A symbol with an empty name stands for a size that the file leaves open.
  onnx::schema::TensorType& input(const std::string& name, const Shape& shape) {
    auto& port = *model.mutable_graph()->add_input();
    port.set_name(name);
    auto& type = *port.mutable_type()->mutable_tensor_type();
    type.set_elem_type(static_cast<int>(DType::F32));
    for (const Size& size : shape) {
      auto& dim = *type.mutable_shape()->add_dim();
      size.is_constant() ? dim.set_dim_value(size.constant())
                         : dim.set_dim_param(*size.as_symbol());
    }
    return type;
  }

  onnx::schema::Tensor& integers(const std::string& name, const Dims& values) {
    auto& tensor = *model.mutable_graph()->add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(static_cast<int>(DType::I64));
    tensor.add_dims(std::ssize(values));
    tensor.mutable_int64_data()->Add(values.begin(), values.end());
    return tensor;
  }

  onnx::schema::Node& node(const std::string& type, const Names& inputs, const std::string& out) {
    auto& node = *model.mutable_graph()->add_node();
    node.set_op_type(type);
    for (const std::string& name : inputs) node.add_input(name);
    node.add_output(out);
    return node;
  }

  void output(const std::string& name) { model.mutable_graph()->add_output()->set_name(name); }

  Graph imported(const ImportOptions& options = {}) const {
    const std::string bytes = model.SerializeAsString();
    return import_onnx(std::as_bytes(std::span(bytes)), options);
  }

  void expect_refusal(const ImportOptions& options, const std::string& message) const {
    EXPECT_THAT([&] { imported(options); }, ThrowsMessage<Error>(HasSubstr(message)));
  }

  const std::filesystem::path& saved(const google::protobuf::MessageLite& message) {
    std::ofstream(path, std::ios::binary) << message.SerializeAsString();
    return path;
  }

  onnx::schema::Model model;
  const std::filesystem::path path = testing::TempDir() + "onnx_" + std::to_string(getpid());
  const Size batch = Size::symbol("batch");
  const Size length = Size::symbol("length");
};

TEST_F(OnnxImport, AShapeSubgraphLeavesNoNodes) {
  input("x", {batch, length, 6});
  integers("factors", {1, 2, 0});
  integers("offsets", {0, 0, -1});
  node("Shape", {"x"}, "shape");
  node("Mul", {"shape", "factors"}, "scaled");
  node("Add", {"scaled", "offsets"}, "target");
  node("Reshape", {"x", "target"}, "y");
  output("y");
  const Graph graph = imported();
  ASSERT_EQ(graph.values().size(), 2);
  EXPECT_EQ(graph.outputs()[0].value.shape(), (Shape{batch, 2 * length, 3}));
  EXPECT_TRUE(graph.requirements().empty());
}

TEST_F(OnnxImport, SizesUsedAsDataNeedNoArithmetic) {
  input("x", {length, 6});
  node("Shape", {"x"}, "shape");
  node("Mul", {"shape", "shape"}, "y");
  output("y");
  const Graph graph = imported();
  for (const Value value : graph.values()) EXPECT_FALSE(value.as<Pointwise>());
  const Tensor squares = interpret(graph, random_inputs(graph, {{"length", 5}}))[0];
  EXPECT_THAT(integers_of(squares), ElementsAre(25, 36));
}

TEST_F(OnnxImport, ASliceToTheEndKeepsAPlainSize) {
  input("x", {length});
  integers("start", {0});
  integers("end", {std::numeric_limits<int64_t>::max()});
  node("Slice", {"x", "start", "end"}, "y");
  output("y");
  EXPECT_EQ(imported().outputs()[0].value.shape(), Shape{length});
}

TEST_F(OnnxImport, NodesRememberTheirNameOrTheirOutputs) {
  input("x", {2});
  node("Neg", {"x"}, "negated").set_name("block/Neg");
  node("Abs", {"negated"}, "y");
  output("y");
  auto& entry = *model.add_metadata_props();
  entry.set_key("licence");
  entry.set_value("MIT");
  const Graph graph = imported();
  const Value result = graph.outputs()[0].value;
  EXPECT_THAT(result.sources(), ElementsAre("y"));
  EXPECT_THAT(result.operand(0).sources(), ElementsAre("block/Neg"));
  EXPECT_THAT(graph.metadata, ElementsAre(Pair("licence", "MIT")));
}

TEST_F(OnnxImport, OpenSizesGetDistinctNames) {
  input("x", {Size::symbol(""), -1, Size::symbol("x_dim0")});
  output("x");
  EXPECT_EQ(to_string(imported().inputs()[0].shape()), "[x_dim0_, x_dim1, x_dim0]");
}

TEST_F(OnnxImport, OptionsFixASizeWhereverItAppears) {
  input("ids", {batch, length});
  input("mask", {batch, 1, length});
  output("mask");
  const auto mask = [&](const ImportOptions& options) {
    return imported(options).inputs()[1].shape();
  };
  EXPECT_EQ(mask({.batch = 4}), (Shape{4, 1, Size::symbol("mask_dim2")}));
  EXPECT_EQ(mask({.dims = {{"length", 7}}}), (Shape{Size::symbol("mask_dim0"), 1, 7}));
  EXPECT_EQ(imported().axis_names.at("mask"), (Names{"batch", "", "length"}));
  EXPECT_EQ(mask({.shapes = {{"ids", {2, 3}}}}), (Shape{2, 1, 3}));
  expect_refusal({.dims = {{"size", 7}}}, "no size named 'size'; the model has 'batch', 'length'");
  expect_refusal({.shapes = {{"id", {1}}}}, "no input named 'id'; the model has 'ids', 'mask'");
  expect_refusal({.shapes = {{"mask", {1, 2, 3}}}}, "so it can't be set to [1, 2, 3]");
  expect_refusal({.dims = {{"batch", 2}}, .batch = 4}, "'batch' is set to both 2 and 4");
}

TEST_F(OnnxImport, AFixedBatchAndAnUnknownRankAreExplained) {
  input("x", {1, 3});
  output("x");
  expect_refusal({.batch = 4}, "no input has a dynamic first axis");
  input("unranked", {});
  EXPECT_THAT(imported().assumptions.of_ranks,
              ElementsAre("input 'unranked', whose rank the model doesn't state, has rank 2"));
  EXPECT_EQ(imported({.shapes = {{"unranked", {5}}}}).inputs()[1].shape(), Shape{5});
}

TEST_F(OnnxImport, AnInnerOutputNeedsOnlyItsOwnNodesButKeepsAllInputs) {
  input("x", {2});
  input("other", {2});
  node("Neg", {"x"}, "inner");
  node("Mystery", {"inner", "other"}, "y");
  output("y");
  const Graph graph = imported({.outputs = {"inner"}});
  EXPECT_EQ(graph.inputs().size(), 2);
  EXPECT_TRUE(graph.outputs()[0].value.is(Fn::Neg));
  expect_refusal({}, "unsupported operator: Mystery (node 'y')");
  expect_refusal({.outputs = {"outer"}}, "there is no tensor 'outer'");
}

TEST_F(OnnxImport, NamesTheInputsThatMustBeConstantAndTakesTheirValues) {
  input("x", {2, 3});
  input("axes", {1}).set_elem_type(static_cast<int>(DType::I64));
  node("Neg", {"axes"}, "negated");
  node("ReduceSum", {"x", "negated"}, "y");
  output("y");
  EXPECT_THAT([&] { imported(); },
              testing::Throws<ValuesNeeded>(testing::Field(&ValuesNeeded::inputs, Names{"axes"})));
  const Graph graph =
      imported({.values = {{"axes", Tensor::from_integers(DType::I64, {1}, Dims{1})}}});
  EXPECT_EQ(graph.inputs().size(), 1);
  EXPECT_EQ(graph.outputs()[0].value.shape(), (Shape{2, 1}));
  expect_refusal({.values = {{"axes", Tensor(DType::F32, {1})}}}, "but its value is float32");
}

TEST_F(OnnxImport, ARecursiveFunctionIsRefused) {
  input("x", {2});
  auto& function = *model.add_functions();
  function.set_name("Again");
  function.add_input("x");
  function.add_output("y");
  *function.add_node() = node("Again", {"x"}, "y");
  output("y");
  expect_refusal({}, "a function can't call itself");
}

TEST_F(OnnxImport, ALongChainInReverseOrderNeedsNoDeepStack) {
  constexpr int links = 100'000;
  input("0", {2});
  for (int i = links; i > 0; --i) node("Neg", {std::to_string(i - 1)}, std::to_string(i));
  output(std::to_string(links));
  EXPECT_EQ(imported().values().size(), links + 1);
}

TEST_F(OnnxImport, SummarisesAModelThatCantBeImported) {
  input("text", {batch, 3}).set_elem_type(8);
  integers("table", {1, 2, 3}).set_data_location(1);
  node("Mystery", {"text", "table"}, "found");
  node("Neg", {"found"}, "y");
  output("y");
  const ModelSummary summary = summarise_onnx(saved(model));
  EXPECT_EQ(summary.inputs[0].element_type, "string");
  EXPECT_EQ(summary.inputs[0].sizes, (Names{"batch", "3"}));
  EXPECT_EQ(summary.outputs[0].sizes, std::nullopt);
  EXPECT_THAT(summary.size_names, ElementsAre("batch"));
  EXPECT_EQ(summary.weight_bytes, 24);
  EXPECT_THAT(summary.operator_counts, ElementsAre(Pair("Mystery", 1), Pair("Neg", 1)));
  EXPECT_THAT(summary.unsupported, ElementsAre("Mystery"));
}

TEST_F(OnnxImport, ReadsATensorFile) {
  EXPECT_THAT(integers_of(read_onnx_tensor(saved(integers("t", {4, -5})))), ElementsAre(4, -5));
  EXPECT_THAT([&] { read_onnx_tensor(saved(model)); },
              ThrowsMessage<Error>(HasSubstr("expected an ONNX tensor")));
}

}  // namespace
}  // namespace gw
