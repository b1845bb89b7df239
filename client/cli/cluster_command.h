#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "tensorhold/client.h"

namespace tensorhold::cli {

/// Gives the subcommand `cluster` its own: one for each collective.
void add_collectives(CLI::App& cluster, std::function<ClientOptions()> client_options);

}  // namespace tensorhold::cli
