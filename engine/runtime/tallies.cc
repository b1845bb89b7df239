#include "engine/runtime/tallies.h"

#include <algorithm>
#include <utility>

namespace tensorhold {
namespace {

ArrayType vector_of(Dtype dtype, std::size_t count) {
  return {dtype, {static_cast<std::int64_t>(count)}};
}

Reduce reduce_whole(Reduction kind, const ArrayView& input, const ArrayView& result) {
  return {
      {kind, input.dtype, result.dtype}, 1, input.count(), 1, input.data(), nullptr, result.data()};
}

}  // namespace

std::vector<Tallies> tally_inputs(Workspace& workspace, const Call& call, Reduction kind,
                                  Dtype dtype, bool (*counts)(Dtype)) {
  std::size_t most = 0;
  for (const Operand& input : call.inputs) {
    most += names_group(input) ? workspace.transaction().members(*input.name()).size() : 1;
  }
  std::vector<Tallies> by_device;
  const auto tally = [&](Job& job) {
    if (counts != nullptr && !counts(job.input(0).dtype)) return;
    auto own = std::ranges::find(by_device, job.worker(),
                                 [](const Tallies& tallies) { return tallies.numbers.device(); });
    if (own == by_device.end())
      own = by_device.insert(own, {job.scratch(vector_of(dtype, most)), {}});
    job.add(reduce_whole(kind, job.dense(job.input(0)), own->numbers.part(own->labels.size(), 1)));
    const bool is_named = job.call().inputs[0].name() != nullptr;
    own->labels.push_back(is_named ? describe_input(job.call(), 0) : "a value");
  };
  for (const Operand& input : call.inputs) {
    const Call alone{{&input, 1}, {}, call.attributes, call.placement, call.log};
    for_each_job(workspace, alone, tally);
  }
  for (auto& [numbers, labels] : by_device) numbers = numbers.part(0, labels.size());
  return by_device;
}

void inspect_tallies(Workspace& workspace, const std::vector<Tallies>& by_device,
                     const std::function<void(const std::string&, const std::byte*)>& inspect) {
  std::vector<const std::byte*> copies;
  copies.reserve(by_device.size());
  for (const auto& [numbers, labels] : by_device) {
    copies.push_back(
        workspace.schedule().read_back(numbers.device(), numbers.data(), numbers.size_bytes()));
  }
  workspace.schedule().run_so_far();
  auto copy = copies.begin();
  for (const auto& [numbers, labels] : by_device) {
    for (std::size_t i = 0; i < labels.size(); ++i) {
      inspect(labels[i], *copy + (i * size_of(numbers.dtype)));
    }
    ++copy;
  }
}

ArrayView total_norm(Workspace& workspace, const Call& call) {
  const std::vector<Tallies> by_device =
      tally_inputs(workspace, call, Reduction::kRootSquares, Dtype::kFloat64);
  ArrayView norms = by_device.front().numbers;
  if (by_device.size() > 1) {
    std::size_t count = 0;
    for (const Tallies& tallies : by_device) count += tallies.labels.size();
    norms = workspace.scratch(vector_of(norms.dtype, count), norms.device());
    for (const Tallies& tallies : by_device) {
      count -= tallies.labels.size();
      copy_view(workspace, tallies.numbers, norms.part(count, tallies.labels.size()), call.log);
    }
  }
  ArrayView total = workspace.scratch({Dtype::kFloat64, {}}, norms.device());
  workspace.schedule().append(total.device(), reduce_whole(Reduction::kRootSquares, norms, total));
  return total;
}

}  // namespace tensorhold
