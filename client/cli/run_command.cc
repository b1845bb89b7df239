#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/op_arguments.h"
#include "client/cli/usage.h"
#include "client/cli/write_options.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::cli {
namespace {

template <class T>
CLI::Option* add_value(CLI::App& app, const std::string& flag, const AttributeInfo& info, Op& op) {
  const auto store = [&op, name = info.name](const T& value) { op.attributes[name] = value; };
  return app.add_option_function<T>(flag, store, info.summary)->allow_extra_args(false);
}

/// Keeps an integer exact.
Attribute parse_number(const std::string& text) {
  const std::optional<Scalar> number = parse_scalar(text);
  if (!number) reject("{} is not a number", quote(text));
  if (const auto* whole = std::get_if<std::int64_t>(&*number)) return *whole;
  return std::visit([](auto value) { return static_cast<double>(value); }, *number);
}

/// Calls `store(attribute, text)` each time that the flag is given.
template <class Store>
CLI::Option* add_parsed(CLI::App& app, const std::string& flag, const AttributeInfo& info, Op& op,
                        Store store) {
  const auto parse = [&op, name = info.name, flag, store](const std::string& text) {
    try {
      store(op.attributes[name], text);
    } catch (const Error& error) {
      throw CLI::ValidationError(flag, error.what());
    }
  };
  return app.add_option_function<std::string>(flag, parse, info.summary)->trigger_on_parse();
}

/// The list that an attribute holds, which starts out empty.
template <class List>
List& list_in(Attribute& attribute) {
  return std::holds_alternative<List>(attribute) ? std::get<List>(attribute)
                                                 : attribute.emplace<List>();
}

/// The attribute some_name becomes --some-name, and --some_name.
void add_attribute(CLI::App& app, const AttributeInfo& info, Op& op) {
  std::string flag = "--" + info.name;
  std::ranges::replace(flag, '_', '-');
  if (flag != "--" + info.name) flag += ",--" + info.name;
  switch (info.type) {
    case AttributeType::kFlag:
      app.add_flag_function(
          flag, [&op, name = info.name](std::int64_t count) { op.attributes[name] = count > 0; },
          info.summary);
      break;
    case AttributeType::kInteger: add_value<std::int64_t>(app, flag, info, op); break;
    case AttributeType::kReal:
      add_parsed(app, flag, info, op, [](Attribute& value, const std::string& text) {
        value = parse_number(text);
      })->type_name("NUMBER");
      break;
    case AttributeType::kText: add_value<std::string>(app, flag, info, op); break;
    case AttributeType::kIntegers:
      add_parsed(app, flag, info, op, [](Attribute& value, const std::string& text) {
        std::ranges::copy(parse_integers(text), std::back_inserter(list_in<Integers>(value)));
      })->type_name("INT,");
      break;
    case AttributeType::kIntegerLists:
      add_parsed(app, flag, info, op, [](Attribute& value, const std::string& text) {
        list_in<IntegerLists>(value).push_back(parse_integers(text));
      })->type_name("INT, (repeat it for more lists)");
      break;
    case AttributeType::kReals:
      add_value<Reals>(app, flag, info, op)->delimiter(',')->type_name("FLOAT,");
      break;
  }
}

}  // namespace

int run_op(const Client& client, std::vector<std::string> arguments) {
  if (arguments.empty()) throw CLI::ValidationError("run needs an op; `tensorhold ops` lists them");
  const std::vector<OpInfo> ops = client.ops();
  const auto info = std::ranges::find(ops, arguments.front(), &OpInfo::name);
  if (info == ops.end()) {
    throw CLI::ValidationError(
        fmt::format("there is no op {}; `tensorhold ops` lists them", quote(arguments.front())));
  }

  Request request;
  Op& op = request.ops.emplace_back(Op{info->name});
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  CLI::App app(info->summary, "tensorhold run " + info->name);
  app.add_option("inputs", inputs, "Arrays, groups, numbers, or views such as 'm[1:, ::2].T'")
      ->type_name("OPERAND")
      ->check(accepted_by(parse_operand));
  app.add_option("-o,--output", outputs, "An output; repeat it for more")
      ->type_name("NAME")
      ->check(accepted_by(parse_operand))
      ->allow_extra_args(false);
  app.add_option("--device", op.device, "Where to run, and to hold new outputs");
  add_write_options(app, request);
  for (const AttributeInfo& attribute : info->attributes) add_attribute(app, attribute, op);

  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend() - 1));  // CLI11 reads from the back.
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  std::ranges::transform(inputs, std::back_inserter(op.inputs), parse_operand);
  std::ranges::transform(outputs, std::back_inserter(op.outputs), parse_operand);

  const OpReport report = client.execute(request).reports.at(0);
  if (report.route != Route::kNone) {
    fmt::print("{} ran on {} (route: {})\n", info->name, fmt::join(report.devices, ", "),
               to_string(report.route));
  }
  return 0;
}

}  // namespace tensorhold::cli
