#include "tests/support/footprint.h"

#include <variant>

namespace tensorhold::testing {
namespace {

struct Collector {
  std::vector<Access> accesses;

  void read(const std::byte* data, std::size_t size) { accesses.push_back({data, size, false}); }
  void write(const std::byte* data, std::size_t size) { accesses.push_back({data, size, true}); }

  void operator()(const Copy& copy) {
    read(copy.source, copy.size_bytes);
    write(copy.destination, copy.size_bytes);
  }

  void operator()(const WeightedSum& sum) {
    const std::size_t result_bytes = sum.count * size_of(sum.rule.output);
    if (sum.base != nullptr) read(sum.base, result_bytes);
    for (const SumTerm& term : sum.terms) read(term.data, sum.count * size_of(sum.rule.input));
    for (const std::byte* destination : sum.destinations) write(destination, result_bytes);
  }
};

}  // namespace

std::vector<Access> footprint_of(const Command& command) {
  Collector collector;
  std::visit(collector, command);
  std::erase_if(collector.accesses, [](const Access& access) { return access.size == 0; });
  return collector.accesses;
}

}  // namespace tensorhold::testing
