// The options that the subcommands which write share.
#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "client/cli/op_arguments.h"
#include "engine/core/request.h"

namespace tensorhold::cli {

/// `write` is an PutOptions, a Request or a DeleteOptions.
template <class Write>
void add_write_options(CLI::App& command, Write& write) {
  if constexpr (requires { write.lifetime; }) {
    command
        .add_option("--ttl", write.lifetime.ttl_seconds, "Delete what this writes after so long")
        ->type_name("SECONDS");
  }
  command
      .add_option("--request-id", write.request_id.text, "Makes it count once, if it is run again")
      ->type_name("TEXT");
  const auto require = [&write](const std::string& text) {
    const std::size_t equals = text.rfind('=');
    const std::string digits = equals == std::string::npos ? "" : text.substr(equals + 1);
    const std::optional<Scalar> number = parse_scalar(digits);
    const auto* version = number ? std::get_if<std::int64_t>(&*number) : nullptr;
    if (version == nullptr || *version < 0) {
      throw CLI::ValidationError("--precondition", "it takes NAME=VERSION");
    }
    write.preconditions.push_back({text.substr(0, equals), static_cast<Version>(*version)});
  };
  command
      .add_option_function<std::string>("--precondition", require,
                                        "Only if the name has this version, with 0 for missing")
      ->type_name("NAME=VERSION")
      ->trigger_on_parse();
}

}  // namespace tensorhold::cli
