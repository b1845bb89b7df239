// Reads an input as the command reads a file of arrays, whatever its format.
#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "client/cli/files/array_file.h"
#include "engine/core/byte_size.h"
#include "engine/core/name.h"
#include "tests/fuzz/require.h"
#include "tests/support/temporary_folder.h"

namespace tensorhold::testing {
namespace {

void read_file(const std::string& path) try {
  const cli::ArrayFile file = cli::open_array_file(path);
  std::size_t size = 0;
  // A few compressed bytes may stand for gigabytes.
  for (const cli::FileArray& array : file.arrays) {
    size = std::min(size + array.spec.type.size_bytes(), 2 * kMiB);
  }
  std::vector<std::byte> data(size);
  cli::data_of(file)(0, data);
} catch (const Error& error) {
  require(error.code() == ErrorCode::kInvalidArgument, "a bad file is an invalid argument");
  const std::string_view message = error.what();
  require(plain_text(message) == message, "a message is plain text");
}

}  // namespace
}  // namespace tensorhold::testing

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tensorhold::testing;
  static const TemporaryFolder folder;
  // An index comes first, and the shard that it may name follows it.
  constexpr std::string_view kSeparator = "<shard>";
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::size_t cut = std::min(input.find(kSeparator), size);
  folder.write("shard", input.substr(std::min(cut + kSeparator.size(), size)));
  read_file(folder.write("file", input.substr(0, cut)));
  return 0;
}
