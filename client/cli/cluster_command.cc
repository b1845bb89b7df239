#include "client/cli/cluster_command.h"

#include <fmt/format.h>

#include <cmath>
#include <memory>
#include <utility>

#include "client/cli/usage.h"
#include "engine/core/name.h"
#include "tensorhold/cluster.h"

namespace tensorhold::cli {
namespace {

/// The values of the arguments. Only one collective runs.
struct Order {
  std::function<ClientOptions()> client_options;
  std::vector<std::string> servers{};
  double seconds = 60;
  std::string name{};
  Cluster::Output output{};
  Attributes attributes{};

  void run(const std::string& op) const {
    ClientOptions options = client_options();
    options.timeout.emplace(std::llround(seconds * 1000));
    const CollectiveReport report = Cluster(servers, options).run(op, name, output, attributes);
    fmt::print("{} ran on {} servers (library: {})\n", op, servers.size(),
               plain_text(report.library));
    if (!report.fallback.empty())
      fmt::print(stderr, "NCCL was not used: {}\n", plain_text(report.fallback));
  }
};

/// Each has one attribute, which it returns.
template <class Value>
CLI::Option* add_collective(CLI::App& cluster, const std::shared_ptr<Order>& order, const char* op,
                            const char* summary, const std::string& attribute, const char* help) {
  CLI::App& command = *cluster.add_subcommand(op, summary);
  command.add_option("name", order->name, "The array or the group")->required();
  command.add_option("-o,--output", order->output, "Where the result goes (default in its place)")
      ->type_name("NAME")
      ->check(accepted_by(check_name));
  command.callback([order, op] { order->run(op); });
  const auto store = [order, attribute](const Value& value) {
    order->attributes[attribute] = value;
  };
  return command.add_option_function<Value>("--" + attribute, store, help)->allow_extra_args(false);
}

}  // namespace

void add_collectives(CLI::App& cluster, std::function<ClientOptions()> client_options) {
  const auto order = std::make_shared<Order>(Order{std::move(client_options)});
  cluster.require_subcommand(1);
  cluster.add_option("--servers", order->servers, "The servers of the cluster, in their order")
      ->type_name("HOST:PORT,")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->envname("TENSORHOLD_SERVERS")
      ->required();
  cluster.add_option("--timeout", order->seconds, "Fail after this long")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.001, 86400.0))
      ->capture_default_str();

  for (const auto& [op, summary] : {std::pair("average", "Give every server the mean"),
                                    std::pair("accumulate", "Give every server the sum")}) {
    add_collective<Reals>(cluster, order, op, summary, "weights", "One for each server")
        ->delimiter(',')
        ->type_name("FLOAT,");
  }
  add_collective<std::int64_t>(cluster, order, "broadcast", "Give every server the arrays of one",
                               "source", "Its place in --servers (default 0)");
  add_collective<std::int64_t>(cluster, order, "concat", "Give every server all the arrays, joined",
                               "axis", "To join them along (default 0)");
}

}  // namespace tensorhold::cli
