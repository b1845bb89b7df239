// Restores an input as a snapshot: a manifest without its last line, "<shard>", and one shard. The
// sizes and checksums are made right, or else no change would get past them.
#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "engine/cpu/host.h"
#include "engine/snapshot/archive.h"
#include "engine/snapshot/checksum.h"
#include "tests/fuzz/require.h"
#include "tests/support/temporary_folder.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

constexpr std::string_view kSeparator = "<shard>";

void replace(std::string& text, std::string_view blank, const std::string& value) {
  if (const std::size_t at = text.find(blank); at != std::string::npos)
    text.replace(at, blank.size(), value);
}

void lay_out(const TemporaryFolder& folder, std::string manifest, std::string_view shard) {
  const std::string name = snapshot::new_shard_name();
  snapshot::Checksum checksum;
  checksum.add(std::as_bytes(std::span(shard)));
  replace(manifest, "<file>", name);
  replace(manifest, "<size>", std::to_string(shard.size()));
  replace(manifest, "<checksum>", checksum.text());
  folder.write(snapshot::kManifestName, snapshot::seal(std::move(manifest)));
  folder.write(name, shard);
}

TestEngine start_engine() { return TestEngine(cpu::open_host(), {}, {.worker_threads = 1}); }

std::map<std::string, Array> lasting_arrays(TestEngine& engine) {
  std::map<std::string, Array> arrays;
  for (const ArrayInfo& info : engine.list()) {
    if (!info.ttl_seconds) arrays.emplace(info.name, engine.get(info.name));
  }
  return arrays;
}

void restore(const std::filesystem::path& path) {
  TestEngine engine = start_engine();
  std::unique_ptr<snapshot::Archive> archive;
  try {
    archive = std::make_unique<snapshot::Archive>(engine, path);
  } catch (const Error& error) {
    require(error.code() == ErrorCode::kDataLoss || error.code() == ErrorCode::kUnimplemented,
            "a refused snapshot is called damaged, or too new");
    require(engine.names().empty() && engine.memory_used() == 0, "nothing of it is loaded");
    require(std::distance(std::filesystem::directory_iterator(path), {}) == 2, "its files stay");
    return;
  }
  engine.put("new", floats({1}));
  archive->save();
  archive.reset();
  TestEngine again = start_engine();
  const snapshot::Archive reopened(again, path);
  require(lasting_arrays(again) == lasting_arrays(engine), "what was restored is saved whole");
}

}  // namespace
}  // namespace tensorhold::testing

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tensorhold::testing;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::size_t cut = input.find(kSeparator);
  if (cut == std::string_view::npos) return -1;
  const TemporaryFolder folder;
  lay_out(folder, std::string(input.substr(0, cut)), input.substr(cut + kSeparator.size()));
  restore(folder.path());
  return 0;
}
