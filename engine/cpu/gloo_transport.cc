#include "engine/cpu/gloo_transport.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <stop_token>
#include <utility>
#include <vector>

namespace tensorhold::cpu {
namespace {

using gloo::transport::UnboundBuffer;
using std::chrono::milliseconds;

class PatientBuffer final : public UnboundBuffer {
 public:
  PatientBuffer(std::unique_ptr<UnboundBuffer> inner, const Patience& patience)
      : UnboundBuffer(inner->ptr, inner->size), inner_(std::move(inner)), patience_(patience) {}

  bool waitRecv(int* peer, milliseconds /*timeout*/) override {
    const std::stop_callback wake(patience_.stop, [this] { abortWaitRecv(); });
    return settle(inner_->waitRecv(peer, time_left()));
  }

  bool waitSend(int* peer, milliseconds /*timeout*/) override {
    const std::stop_callback wake(patience_.stop, [this] { abortWaitSend(); });
    return settle(inner_->waitSend(peer, time_left()));
  }

  void abortWaitRecv() override { inner_->abortWaitRecv(); }
  void abortWaitSend() override { inner_->abortWaitSend(); }

  void send(int peer, std::uint64_t slot, std::size_t offset, std::size_t length) override {
    inner_->send(peer, slot, offset, length);
  }

  void recv(int peer, std::uint64_t slot, std::size_t offset, std::size_t length) override {
    inner_->recv(peer, slot, offset, length);
  }

  void recv(std::vector<int> peers, std::uint64_t slot, std::size_t offset,
            std::size_t length) override {
    inner_->recv(std::move(peers), slot, offset, length);
  }

 private:
  milliseconds time_left() const {
    const auto left = patience_.deadline - std::chrono::steady_clock::now();
    return std::max(std::chrono::ceil<milliseconds>(left), milliseconds(1));
  }

  /// Gloo's collectives take a wait that was aborted for one that has succeeded.
  bool settle(bool has_arrived) const {
    patience_.check();
    return has_arrived;
  }

  std::unique_ptr<UnboundBuffer> inner_;
  const Patience& patience_;
};

}  // namespace

PatientTransport::PatientTransport(std::shared_ptr<gloo::transport::Context> inner)
    : Context(inner->rank, inner->size), inner_(std::move(inner)) {}

std::unique_ptr<gloo::transport::Pair>& PatientTransport::getPair(int peer) {
  return inner_->getPair(peer);
}

std::unique_ptr<gloo::transport::Pair>& PatientTransport::createPair(int peer) {
  return inner_->createPair(peer);
}

std::unique_ptr<UnboundBuffer> PatientTransport::createUnboundBuffer(void* data,
                                                                     std::size_t length) {
  return std::make_unique<PatientBuffer>(inner_->createUnboundBuffer(data, length), patience_);
}

}  // namespace tensorhold::cpu
