// The reader and the Saver of each format. A reader's errors speak of its file as "it".
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "client/cli/files/array_file.h"
#include "client/cli/files/input_file.h"

namespace tensorhold::cli {

inline constexpr std::string_view kIndexSuffix = ".safetensors.index.json";
inline constexpr std::string_view kPickleAdvice =
    "pickled, as by torch.save, and only Python can load that; save it as safetensors or .npz";

ArrayFile open_npy(const std::shared_ptr<InputFile>& file);
ArrayFile open_npz(const InputFile& file);
ArrayFile open_safetensors(const std::shared_ptr<InputFile>& file);
ArrayFile open_safetensors_index(InputFile& file);

void save_npy(const SaveOptions& options, std::span<const ArraySpec> arrays,
              const ByteReader& read);
void save_npz(const SaveOptions& options, std::span<const ArraySpec> arrays,
              const ByteReader& read);
void save_safetensors(const SaveOptions& options, std::span<const ArraySpec> arrays,
                      const ByteReader& read);
void save_safetensors_index(const SaveOptions& options, std::span<const ArraySpec> arrays,
                            const ByteReader& read);

}  // namespace tensorhold::cli
