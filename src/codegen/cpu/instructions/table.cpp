// Every product instruction of a CPU. Each is defined in a file of its name.
#include "codegen/codegen.h"
#include "schedule/instruction.h"

namespace gw {
namespace codegen {

const Instruction* fma_instruction();
const Instruction* pmaddwd_instruction();
const Instruction* pmaddubsw_instruction();
const Instruction* vpdpbusd_instruction();
const Instruction* sdot_instruction();
const Instruction* vpdpwssd_instruction();
const Instruction* scaled_pmaddwd_instruction();
const Instruction* scaled_pmaddubsw_instruction();
const Instruction* scaled_vpdpbusd_instruction();
const Instruction* scaled_sdot_instruction();
const Instruction* usdot_instruction();
const Instruction* smmla_instruction();
const Instruction* bfmmla_instruction();
const Instruction* vdpbf16ps_instruction();

}  // namespace codegen

std::span<const Instruction* const> product_instructions() {
  using namespace codegen;
  static const std::array table{fma_instruction(),
                                pmaddwd_instruction(),
                                pmaddubsw_instruction(),
                                vpdpbusd_instruction(),
                                sdot_instruction(),
                                vpdpwssd_instruction(),
                                scaled_pmaddwd_instruction(),
                                scaled_pmaddubsw_instruction(),
                                scaled_vpdpbusd_instruction(),
                                scaled_sdot_instruction(),
                                usdot_instruction(),
                                smmla_instruction(),
                                bfmmla_instruction(),
                                vdpbf16ps_instruction()};
  return table;
}

}  // namespace gw
