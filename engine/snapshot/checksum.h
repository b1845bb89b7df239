#pragma once

#include <memory>
#include <string>

#include "engine/core/bytes.h"

struct XXH3_state_s;

namespace tensorhold::snapshot {

/// The 128-bit XXH3 of bytes that come in pieces.
class Checksum {
 public:
  Checksum();

  void add(Bytes bytes);

  /// As `xxh128sum` prints it.
  std::string text() const;

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const noexcept;
  };

  std::unique_ptr<XXH3_state_s, Free> state_;
};

}  // namespace tensorhold::snapshot
