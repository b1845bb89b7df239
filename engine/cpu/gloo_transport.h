#pragma once

#include <gloo/transport/context.h>

#include <memory>

#include "engine/device/communicator.h"

namespace tensorhold::cpu {

/// A transport of Gloo's whose waits obey a Patience. Gloo's own have a timeout each, cannot be
/// cancelled, and sleep through the death of a peer that is in the midst of a message.
class PatientTransport final : public gloo::transport::Context {
 public:
  explicit PatientTransport(std::shared_ptr<gloo::transport::Context> inner);

  /// For the waits from now on.
  void obey(Patience patience) { patience_ = std::move(patience); }

  std::unique_ptr<gloo::transport::Pair>& getPair(int peer) override;
  std::unique_ptr<gloo::transport::Pair>& createPair(int peer) override;
  std::unique_ptr<gloo::transport::UnboundBuffer> createUnboundBuffer(void* data,
                                                                      std::size_t length) override;

 private:
  std::shared_ptr<gloo::transport::Context> inner_;
  Patience patience_{};
};

}  // namespace tensorhold::cpu
