// Gloo, over TCP. A build without it links no_gloo.cc in its place.
#pragma once

#include <string>

#include "engine/device/communicator.h"

namespace tensorhold::cpu {

/// Meshes that listen on a network interface, such as "eth0". Throws if it has no address.
/// The process must ignore SIGPIPE, which Gloo raises when it writes to a peer that has gone.
MeshOpener open_gloo(const std::string& interface);

}  // namespace tensorhold::cpu
