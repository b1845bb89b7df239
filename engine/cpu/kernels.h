// The host's implementation of each command.
#pragma once

#include <algorithm>
#include <cstddef>

#include "engine/cpu/simd.h"
#include "engine/cpu/team.h"
#include "engine/device/command.h"

namespace tensorhold::cpu {

/// What a kernel runs on.
struct Processor {
  Team& team;
  Simd simd;
  /// As much as `scratch_bytes` asks for.
  std::byte* scratch;
};

void run(const Processor& processor, const Copy& copy);
void run(const Processor& processor, const WeightedSum& sum);
void run(const Processor& processor, const Batch<WeightedSum>& batch);
void run(const Processor& processor, const TrimmedMean& mean);
void run(const Processor& processor, const Elementwise& command);
void run(const Processor& processor, const Join& join);
void run(const Processor& processor, const Gather& gather);
void run(const Processor& processor, const Permute& permute);
void run(const Processor& processor, const Sort& sort);
void run(const Processor& processor, const Reduce& reduce);
void run(const Processor& processor, const Matmul& product);
void run(const Processor& processor, const EncodeBitmap& encode);
void run(const Processor& processor, const DecodeBitmap& decode);
void run(const Processor& processor, const SelectEntries& select);
void run(const Processor& processor, const EncodeThreshold& encode);
void run(const Processor& processor, const CheckEntries& check);
void run(const Processor& processor, const DecodeThreshold& decode);

/// The host has no launches to save.
template <class Kind>
void run(const Processor& processor, const Batch<Kind>& batch) {
  for (const Kind& command : batch.commands) run(processor, command);
}

std::size_t scratch_bytes(const Team& team, const TrimmedMean& mean);
std::size_t scratch_bytes(const Team& team, const Sort& sort);
std::size_t scratch_bytes(const Team& team, const Reduce& reduce);
std::size_t scratch_bytes(const Team& team, const CheckEntries& check);

std::size_t scratch_bytes(const Team& /*team*/, const auto& /*other*/) { return 0; }

template <class Kind>
std::size_t scratch_bytes(const Team& team, const Batch<Kind>& batch) {
  std::size_t most = 0;
  for (const Kind& command : batch.commands) most = std::max(most, scratch_bytes(team, command));
  return most;
}

}  // namespace tensorhold::cpu
