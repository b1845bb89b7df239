#pragma once

#include <cstddef>
#include <ostream>

#include "tensorhold/client.h"

namespace tensorhold::cli {

/// Sends data through each device of a server, and between each pair, by ordinary requests on
/// scratch arrays of at most `size_bytes`. Reports what it finds, and returns whether all is well.
bool check_server(const Client& client, std::size_t size_bytes, std::ostream& report);

}  // namespace tensorhold::cli
