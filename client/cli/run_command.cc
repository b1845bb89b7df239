#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <utility>

#include "client/cli/commands.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::cli {
namespace {

template <class T>
CLI::Option* add_value(CLI::App& app, const std::string& flag, const AttributeInfo& info, Op& op) {
  const auto store = [&op, name = info.name](const T& value) { op.attributes[name] = value; };
  return app.add_option_function<T>(flag, store, info.summary)->allow_extra_args(false);
}

/// The attribute some_name becomes --some-name.
void add_attribute(CLI::App& app, const AttributeInfo& info, Op& op) {
  std::string flag = "--" + info.name;
  std::ranges::replace(flag, '_', '-');
  switch (info.type) {
    case AttributeType::kFlag:
      app.add_flag_function(
          flag, [&op, name = info.name](std::int64_t count) { op.attributes[name] = count > 0; },
          info.summary);
      break;
    case AttributeType::kInteger: add_value<std::int64_t>(app, flag, info, op); break;
    case AttributeType::kReal: add_value<double>(app, flag, info, op); break;
    case AttributeType::kText: add_value<std::string>(app, flag, info, op); break;
    case AttributeType::kIntegers:
      add_value<Integers>(app, flag, info, op)->delimiter(',')->type_name("INT,");
      break;
    case AttributeType::kReals:
      add_value<Reals>(app, flag, info, op)->delimiter(',')->type_name("FLOAT,");
      break;
  }
}

}  // namespace

int run_op(const Client& client, std::vector<std::string> arguments) {
  if (arguments.empty()) reject("run needs an op; `tensorhold ops` lists them");
  const std::vector<OpInfo> ops = client.ops();
  const auto info = std::ranges::find(ops, arguments.front(), &OpInfo::name);
  if (info == ops.end())
    reject("there is no op {}; `tensorhold ops` lists them", quote(arguments.front()));

  Op op{info->name};
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  CLI::App app(info->summary, "tensorhold run " + info->name);
  app.add_option("inputs", inputs, "Arrays, or groups")->type_name("NAME");
  app.add_option("-o,--output", outputs, "An output; repeat it for more")
      ->type_name("NAME")
      ->allow_extra_args(false);
  app.add_option("--device", op.device, "Where to run, and to hold new outputs");
  for (const AttributeInfo& attribute : info->attributes) add_attribute(app, attribute, op);

  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend() - 1));  // CLI11 reads from the back.
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  op.inputs.assign(inputs.begin(), inputs.end());
  op.outputs.assign(outputs.begin(), outputs.end());

  const OpReport report = client.execute({.ops = {std::move(op)}}).reports.at(0);
  if (report.route != Route::kNone) {
    fmt::print("{} ran on {} (route: {})\n", info->name, fmt::join(report.devices, ", "),
               to_string(report.route));
  }
  return 0;
}

}  // namespace tensorhold::cli
