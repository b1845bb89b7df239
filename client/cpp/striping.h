// Keeping the lanes of a carrier busy. Each function returns, or throws, only once they are idle.
#pragma once

#include "client/cpp/carrier.h"
#include "tensorhold/client.h"

namespace tensorhold {

// For data that is all in memory, whose stripes move in any order.
void write_striped(Carrier& carrier, const ReadableTape& data);
void read_striped(Carrier& carrier, const WritableTape& data);

// For data that passes in order through the lanes' buffers. The callbacks run on this thread.
void write_striped(Carrier& carrier, const ByteSource& source);

/// Returns whether `consume` has read all the data.
bool read_striped(Carrier& carrier, const std::function<void(const ByteReader&)>& consume);

}  // namespace tensorhold
