#include <CLI/CLI.hpp>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "client/cli/commands.h"

namespace tensorhold::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  tensorhold put a a.npy
  tensorhold run average a b -o mean --weights 3,1
  tensorhold run multiply 'mean[::2]' 0.5 -o 'mean[::2]'
  tensorhold get mean mean.npy
  tensorhold run average --help)";

int run_command_line(int argc, const char* const* argv) {
  CLI::App app("Stores, reads and computes on the arrays of a Tensorhold server.", "tensorhold");
  app.footer(kExamples);
  app.set_version_flag("--version", std::string(release_version()));
  app.require_subcommand(1);
  app.fallthrough();

  std::string address = kDefaultAddress;
  app.add_option("--server", address, "The server")
      ->type_name("HOST:PORT")
      ->envname("TENSORHOLD_SERVER")
      ->capture_default_str();

  std::string name;
  std::string path;
  std::string device;
  std::vector<std::string> names;
  bool missing_ok = false;
  int status = EXIT_SUCCESS;

  CLI::App* put = app.add_subcommand("put", "Store a .npy file");
  put->add_option("name", name, "The array")->required();
  put->add_option("file", path, "The file to read")->required();
  put->add_option("--device", device, "Where to hold it");
  put->callback([&] { put_file(Client(address), name, path, device); });

  CLI::App* get = app.add_subcommand("get", "Save an array as a .npy file");
  get->add_option("name", name, "The array")->required();
  get->add_option("file", path, "The file to write")->required();
  get->callback([&] { get_file(Client(address), name, path); });

  CLI::App* ls = app.add_subcommand("ls", "List arrays");
  ls->add_option("prefix", name, "Only names that start with this");
  ls->callback([&] { print_arrays(Client(address).list(name)); });

  CLI::App* rm = app.add_subcommand("rm", "Delete arrays and groups, all or nothing");
  rm->add_option("names", names, "Arrays, or groups")->required();
  rm->add_flag("-f,--missing-ok", missing_ok, "Pass over names that do not exist");
  rm->callback([&] { Client(address).remove(names, missing_ok); });

  CLI::App* run =
      app.add_subcommand("run", "Run an op: run OP INPUT... [-o OUTPUT] [--ATTRIBUTE VALUE]");
  run->prefix_command()->fallthrough(false);
  run->callback([&] { status = run_op(Client(address), run->remaining()); });

  app.add_subcommand("ops", "List the ops")->callback([&] { print_ops(Client(address).ops()); });
  app.add_subcommand("info", "Show the server's devices and links")->callback([&] {
    print_server(Client(address).info());
  });

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kUsageError;
  }
  return status;
}

}  // namespace
}  // namespace tensorhold::cli

int main(int argc, char** argv) try {
  return tensorhold::cli::run_command_line(argc, argv);
} catch (const std::exception& exception) {
  const tensorhold::Error error = tensorhold::to_error(exception);
  std::cerr << "tensorhold: " << error.what() << " (" << to_string(error.code()) << ")\n";
  return EXIT_FAILURE;
}
