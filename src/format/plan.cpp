#include "format/plan.h"

namespace gw {

void for_each_launch(const Plan& plan, const std::function<void(const Launch&)>& visit) {
  for (const Launch& launch : plan.launches) {
    visit(launch);
    if (!launch.call) continue;
    for (const Plan& body : launch.call->bodies) for_each_launch(body, visit);
  }
}

}  // namespace gw
