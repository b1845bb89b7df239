#include <fmt/format.h>

#include <cstdio>
#include <map>
#include <set>
#include <utility>

#include "client/cli/commands.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/core/random_id.h"

namespace tensorhold::cli {
namespace {

using Types = std::map<std::string, ArrayType>;

Types types_in(const ArrayFile& file) {
  Types types;
  for (const FileArray& array : file.arrays) types.emplace(array.spec.name, array.spec.type);
  return types;
}

/// The arrays that some file lacks, or has in another shape. Refuses them unless `is_allowed`.
std::set<std::string> find_uncommon(const std::vector<ArrayFile>& files, bool is_allowed) {
  std::set<std::string> uncommon;
  const auto compare = [&](const ArrayFile& file, const ArrayFile& other_file) {
    const Types others = types_in(other_file);
    for (const auto& [name, type] : types_in(file)) {
      const auto other = others.find(name);
      if (other != others.end() && other->second == type) continue;
      const std::string difference = fmt::format(
          "{} is {} in {}, but {} in {}", file.is_group ? quote(name) : "the array",
          to_string(type), quote(file.path),
          other == others.end() ? "missing" : to_string(other->second), quote(other_file.path));
      if (!file.is_group || (other != others.end() && other->second.shape() == type.shape()))
        reject("{}", difference);
      if (!is_allowed) reject("{}; --common leaves such arrays out", difference);
      uncommon.insert(name);
    }
  };
  for (const ArrayFile& file : std::span(files).subspan(1)) {
    if (file.is_group != files.front().is_group) {
      reject("of {} and {}, one has named arrays and the other does not", quote(files.front().path),
             quote(file.path));
    }
    compare(files.front(), file);
    compare(file, files.front());
  }
  return uncommon;
}

}  // namespace

void average_files(const Client& client, Averaging averaging) {
  std::vector<ArrayFile> files;
  files.reserve(averaging.paths.size());
  for (const std::string& path : averaging.paths) {
    files.push_back(open_array_file(path));
  }
  const std::set<std::string> uncommon = find_uncommon(files, averaging.takes_common);
  for (ArrayFile& file : files) {
    std::erase_if(file.arrays,
                  [&](const FileArray& array) { return uncommon.contains(array.spec.name); });
    if (file.arrays.empty()) reject("the files share no array");
  }
  for (const std::string& name : uncommon)
    fmt::print(stderr, "tensorhold: leaving out {}\n", quote(name));

  // Mistakes in the output's name and in the attributes show now, and not after the uploads.
  const bool has_groups = files.front().is_group;
  const Saver save = saver_for(averaging.output, has_groups);
  for (ArrayFile& file : files) averaging.output.metadata.merge(file.metadata);
  Op op{averaging.op, std::vector<Operand>(files.size(), 0.0), {"~result"}, averaging.attributes};
  client.execute({.ops = {op}, .temporaries = {"~result"}});

  const Lifetime scratch = client.scratch();
  const std::string folder = fmt::format("{}~{}/", client.info().prefix, random_id());
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string name = fmt::format("{}{}{}", folder, i, has_groups ? "/" : "");
    upload_file(client, name, files[i], {.lifetime = scratch});
    op.inputs[i] = name;
  }
  const std::string result = folder + (has_groups ? "average/" : "average");
  op.outputs = {result};
  download_file(client, {result, {op}, {result}}, save, averaging.output);
  client.remove({folder}, {.missing_ok = true});
}

}  // namespace tensorhold::cli
