// The host's implementation of each command.
#pragma once

#include "engine/cpu/simd.h"
#include "engine/cpu/team.h"
#include "engine/device/command.h"

namespace tensorhold::cpu {

/// What a kernel runs on.
struct Processor {
  Team team;
  Simd simd;
};

void run(Processor& processor, const Copy& copy);
void run(Processor& processor, const WeightedSum& sum);

}  // namespace tensorhold::cpu
