// Gloo, over TCP. A build without it links no_gloo.cc in its place.
#pragma once

#include <string>

#include "engine/device/communicator.h"

namespace tensorhold::cpu {

/// Meshes that listen on a network interface, such as "eth0". Throws if it has no address.
MeshOpener open_gloo(const std::string& interface);

}  // namespace tensorhold::cpu
