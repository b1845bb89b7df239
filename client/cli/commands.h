// What the subcommands of `tensorhold` do. Each prints its result, and throws an Error on failure.
#pragma once

#include <string>
#include <vector>

#include "tensorhold/client.h"

namespace tensorhold::cli {

inline constexpr int kUsageError = 2;

void put_file(const Client& client, const std::string& name, const std::string& path,
              const std::string& device);
void get_file(const Client& client, const std::string& name, const std::string& path);

void print_arrays(const std::vector<ArrayInfo>& arrays);
void print_server(const ServerInfo& info);
void print_ops(const std::vector<OpInfo>& ops);

/// Runs OP INPUT... [-o OUTPUT]... [--ATTRIBUTE VALUE]..., and returns the status to exit with. The
/// attributes are those that the server lists for the op.
int run_op(const Client& client, std::vector<std::string> arguments);

}  // namespace tensorhold::cli
