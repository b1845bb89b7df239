#include <utility>

#include "client/cli/commands.h"
#include "client/cli/files/output_file.h"
#include "client/cli/op_arguments.h"
#include "client/cli/progress.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::cli {
namespace {

bool exists(const Client& client, const std::string& name) {
  try {
    return (is_group(name) ? client.stat_group(name).version : client.stat(name).version) != 0;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw;
    return false;
  }
}

}  // namespace

Version upload_file(const Client& client, const std::string& name, const ArrayFile& file,
                    const PutOptions& options) {
  std::vector<ArraySpec> specs;
  specs.reserve(file.arrays.size());
  for (const FileArray& array : file.arrays) specs.emplace_back(array.spec).name.insert(0, name);
  Progress progress(file.path, bytes_in(specs));
  const auto source = [&, data = data_of(file)](std::size_t offset, std::span<std::byte> buffer) {
    data(offset, buffer);
    progress.show(offset + buffer.size());
  };
  return client.put(specs, source, options);
}

void download_file(const Client& client, const Query& query, Saver save,
                   const SaveOptions& options) {
  // A lone array goes by the last part of its name.
  const std::size_t cut = query.name.rfind('/') + 1;
  bool has_begun = false;
  client.get(query, [&](std::span<const ArrayInfo> arrays, const ByteReader& read) {
    if (std::exchange(has_begun, true) && OutputFile::is_direct(options.path)) {
      fail(ErrorCode::kAborted, "the connection broke, and {} cannot be written again",
           quote(options.path));
    }
    std::vector<ArraySpec> specs;
    for (const ArrayInfo& info : arrays) specs.push_back({info.name.substr(cut), info.type});
    Progress progress(options.path, bytes_in(specs));
    std::size_t done = 0;
    save(options, specs, [&](std::span<std::byte> buffer) {
      read(buffer);
      progress.show(done += buffer.size());
    });
  });
}

void put_file(const Client& client, std::string name, const std::string& path, PutOptions options) {
  check_name(name);
  const ArrayFile file = open_array_file(path);
  if (file.is_group && !is_group(name)) name += '/';
  if (file.is_group) options.replace_group = name;
  upload_file(client, name, file, options);
}

void contribute_file(const Client& client, const std::string& sum, const std::string& path,
                     const PutOptions& options) {
  check_group_name(sum);
  const ArrayFile file = open_array_file(path);
  if (!file.is_group)
    reject("{} holds one array with no name, and a running sum is of groups", quote(path));
  upload_file(client, kContribution, file, options);
}

void get_file(const Client& client, std::string name, const std::string& view,
              const SaveOptions& options) {
  if (!is_group(name) && !exists(client, name) && exists(client, name + '/')) name += '/';
  Query query{name};
  if (!view.empty()) {
    const std::string result =
        is_group(name) ? "~view/" : "~view/" + name.substr(name.rfind('/') + 1);
    query = {result,
             {{"copy", {Operand(name).with_view(parse_view_steps(view))}, {result}}},
             {"~view/"}};
  }
  if (options.path.empty()) return print_values(client, query);
  download_file(client, query, saver_for(options, is_group(query.name)), options);
}

}  // namespace tensorhold::cli
