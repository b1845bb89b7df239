#include "client/cli/files/formats.h"
#include "client/cli/files/npy_header.h"
#include "client/cli/files/output_file.h"

namespace tensorhold::cli {

ArrayFile open_npy(const std::shared_ptr<InputFile>& file) {
  std::size_t offset = 0;
  const NpyHeader header = read_npy_header([&](std::span<std::byte> buffer) {
    const std::size_t size = file->read_some(offset, buffer);
    offset += size;
    return size;
  });
  file->expect_size(header.size_bytes + header.type.size_bytes());
  return {.arrays = {{{"", header.type, header.column_major},
                      [file, offset] { return reader_at(file, offset); },
                      header.is_big_endian}},
          .is_group = false};
}

void save_npy(const SaveOptions& options, std::span<const ArraySpec> arrays,
              const ByteReader& read) {
  OutputFile file(options.path);
  file.write(format_npy_header(arrays.front().type));
  file.write(read, arrays.front().type.size_bytes());
  file.commit();
}

}  // namespace tensorhold::cli
