// What the subcommands of `tensorhold` do. Each prints its result, and throws an Error on failure.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/files/array_file.h"
#include "tensorhold/client.h"

namespace tensorhold::cli {

/// Stores a file's arrays as `name`, followed by their own names.
Version upload_file(const Client& client, const std::string& name, const ArrayFile& file,
                    const PutOptions& options);

/// Saves what a query reads, without the name of its group.
void download_file(const Client& client, const Query& query, Saver save,
                   const SaveOptions& options);

/// A file of several arrays replaces a group, whether or not `name` ends in '/'.
void put_file(const Client& client, std::string name, const std::string& path, PutOptions options);

void contribute_file(const Client& client, const std::string& sum, const std::string& path,
                     const PutOptions& options);

/// With no path, prints the values. `view` is such as "[:2].T", or empty. A name that no array has
/// is taken for a group's.
void get_file(const Client& client, std::string name, const std::string& view,
              const SaveOptions& options);

struct Averaging {
  std::vector<std::string> paths;
  std::string op = "average";
  Attributes attributes;
  /// Whether to leave out arrays that some file lacks, or has in another shape.
  bool takes_common = false;
  SaveOptions output;
};

void average_files(const Client& client, Averaging averaging);

void print_values(const Client& client, const Query& query);
void print_arrays(const std::vector<ArrayInfo>& arrays);
void print_arrays_as_json(const std::vector<ArrayInfo>& arrays);
void print_group(const GroupInfo& group);
void print_server(const ServerInfo& info);
void print_snapshot(const SnapshotInfo& info);
void print_ops(const std::vector<OpInfo>& ops);

/// Shows a frame after each interval: by default for ever on a terminal, and otherwise once.
void show_top(const Client& client, std::chrono::duration<double> interval,
              std::optional<std::size_t> frames);

/// Runs OP INPUT... [-o OUTPUT]... [--ATTRIBUTE VALUE]..., and returns the status to exit with. The
/// attributes are those that the server lists for the op.
int run_op(const Client& client, std::vector<std::string> arguments);

}  // namespace tensorhold::cli
