#include "compiler/compiler.h"

#include "codegen/codegen.h"
#include "compiler/planner.h"
#include "fusion/fuse.h"
#include "graph/verify.h"
#include "passes/optimise.h"
#include "target/target.h"

namespace gw {
namespace {

FusionOptions fusion_options(const CompileOptions& options, const Target& target) {
  FusionOptions fusion;
  disable_fusions(fusion, options.disable);
  fusion.split_reduce_size = options.split_reduce_size.value_or(target.split_reduce_size);
  if (fusion.split_reduce_size < 0) fusion.split_reduce = false;
  return fusion;
}

}  // namespace

Compilation compile(const Graph& graph, const CompileOptions& options) {
  const Target target = find_target(options.arch);
  const FusionOptions fusion = fusion_options(options, target);
  verify_graph(graph);

  options.progress("simplifying", 0, 0);
  Compilation compilation{.optimised = optimise(graph)};

  options.progress("fusing", 0, 0);
  const Schedule schedule = fuse(compilation.optimised, fusion);

  Planner planner(schedule, compilation);
  for (const Kernel& kernel : schedule.kernels) {
    options.progress("generating kernels", &kernel - schedule.kernels.data(),
                     std::ssize(schedule.kernels));
    planner.add_launch(kernel, generate(kernel, schedule.storages, target));
  }

  MachineCode code =
      build_shared_object(planner.functions(), target, options.keep_listings, options.progress);
  compilation.package.machine = target.machine;
  compilation.package.cpu_features = target.features;
  compilation.package.code = std::move(code.shared_object);
  compilation.assembly = std::move(code.assembly);
  if (options.keep_listings) compilation.mlir = planner.mlir_listing();
  return compilation;
}

}  // namespace gw
