#include "engine/cpu/gloo.h"

#include <gloo/allgatherv.h>
#include <gloo/allreduce.h>
#include <gloo/broadcast.h>
#include <gloo/common/error.h>
#include <gloo/math.h>
#include <gloo/transport/tcp/address.h>
#include <gloo/transport/tcp/device.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>

#include <condition_variable>
#include <future>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>

#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/cpu/gloo_transport.h"

/// Takes the place of the shared library's own, which throws if a peer has reset a connection just
/// as it is accepted. It does so on Gloo's thread, where nothing can catch it, and so would end the
/// server. The address is only for messages; the next read finds the reset, and reports it.
gloo::transport::tcp::Address gloo::transport::tcp::Address::fromPeerName(int fd) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (getpeername(fd, reinterpret_cast<sockaddr*>(&address), &size) != 0)
    address.ss_family = AF_INET;
  return Address(address);
}

namespace tensorhold::cpu {
namespace {

using GlooDevice = std::shared_ptr<gloo::transport::Device>;

/// Gloo's own timeouts are never the ones that pass.
constexpr std::chrono::hours kNever{24};

/// Each segment of a sum takes a round trip to announce, and two are in flight.
constexpr std::size_t kSegmentBytes = 4 * kMiB;

/// Runs calls of Gloo's, and throws their failures as Errors.
template <class Step>
void call_gloo(const Step& step, const Patience* patience = nullptr) {
  try {
    step();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& exception) {
    if (patience != nullptr) patience->check();
    // Its messages start with a place in its source, in brackets.
    std::string_view message = exception.what();
    if (const std::size_t end = message.find("] "); end != std::string_view::npos)
      message.remove_prefix(end + 2);
    fail(ErrorCode::kUnavailable, "Gloo failed: {}", plain_text(message));
  }
}

/// Gloo's own contexts find their peers through a store that they all share.
class IntroducedContext final : public gloo::Context {
 public:
  IntroducedContext(GlooDevice device, std::shared_ptr<gloo::transport::Context> transport)
      : Context(transport->rank, transport->size) {
    device_ = std::move(device);
    transportContext_ = std::move(transport);
  }
};

class GlooMesh final : public Mesh {
 public:
  GlooMesh(const GlooDevice& device, Seat seat) : seat_(seat), endpoints_(seat.count) {
    auto transport =
        device->createContext(static_cast<int>(seat.rank), static_cast<int>(seat.count));
    transport->setTimeout(kNever);
    transport_ = std::make_shared<PatientTransport>(std::move(transport));
    context_ = std::make_shared<IntroducedContext>(device, transport_);
    for_each_peer([this](std::size_t peer) {
      const auto bytes = transport_->createPair(static_cast<int>(peer))->address().bytes();
      endpoints_[peer].assign(bytes.begin(), bytes.end());
    });
  }

  std::vector<std::string> endpoints() const override { return endpoints_; }

  void connect(std::span<const std::string> endpoints, const Patience& patience) override {
    if (endpoints.size() != seat_.count)
      reject("there are {} endpoints for {} servers", endpoints.size(), seat_.count);
    for_each_peer([&](std::size_t peer) {
      if (endpoints[peer].size() != endpoints_[peer].size())
        reject("endpoint {} is not one of this build of Gloo", peer);
    });
    const std::jthread alarm([&](const std::stop_token& over) { hang_up_after(patience, over); });
    const auto connect_to = [&](std::size_t peer) {
      pair_with(peer).connect({endpoints[peer].begin(), endpoints[peer].end()});
      patience.check();
    };
    call_gloo([&] { for_each_peer(connect_to); }, &patience);
  }

  void all_reduce(std::byte* data, std::size_t count, Dtype dtype,
                  const Patience& patience) override {
    run(patience, [&] {
      if (dtype == Dtype::kFloat32) return sum<float>(data, count);
      dtype == Dtype::kFloat64 ? sum<double>(data, count) : sum<std::uint64_t>(data, count);
    });
  }

  void all_gather(std::byte* data, std::span<const std::size_t> sizes,
                  const Patience& patience) override {
    run(patience, [&] {
      gloo::AllgathervOptions options(context_);
      options.setOutput(data, std::vector(sizes.begin(), sizes.end()));
      gloo::allgatherv(options);
    });
  }

  void broadcast(std::byte* data, std::size_t size, std::size_t source,
                 const Patience& patience) override {
    run(patience, [&] {
      gloo::BroadcastOptions options(context_);
      options.setOutput(data, size);
      options.setRoot(static_cast<int>(source));
      gloo::broadcast(options);
    });
  }

 private:
  gloo::transport::Pair& pair_with(std::size_t peer) const {
    return *transport_->getPair(static_cast<int>(peer));
  }

  template <class Visit>
  void for_each_peer(const Visit& visit) const {
    for (std::size_t peer = 0; peer < seat_.count; ++peer) {
      if (peer != seat_.rank) visit(peer);
    }
  }

  /// Nothing else ends the wait for a connection.
  void hang_up_after(const Patience& patience, const std::stop_token& over) const {
    std::mutex mutex;
    std::condition_variable_any changed;
    const std::stop_callback wake(patience.stop, [&] {
      const std::scoped_lock lock(mutex);
      changed.notify_one();
    });
    std::unique_lock lock(mutex);
    changed.wait_until(lock, over, patience.deadline,
                       [&] { return patience.stop.stop_requested(); });
    lock.unlock();
    if (!over.stop_requested())
      for_each_peer([this](std::size_t peer) { pair_with(peer).close(); });
  }

  template <class Collective>
  void run(const Patience& patience, const Collective& collective) {
    patience.check();
    if (seat_.count == 1) return;
    transport_->obey(patience);
    call_gloo(collective, &patience);
  }

  template <class T>
  void sum(std::byte* data, std::size_t count) const {
    gloo::AllreduceOptions options(context_);
    options.setOutput(reinterpret_cast<T*>(data), count);
    options.setReduceFunction([](void* result, const void* a, const void* b, std::size_t length) {
      gloo::sum<T>(result, a, b, length);
    });
    options.setMaxSegmentSize(kSegmentBytes);
    gloo::allreduce(options);
  }

  Seat seat_;
  std::vector<std::string> endpoints_;
  std::shared_ptr<PatientTransport> transport_;
  std::shared_ptr<gloo::Context> context_;
};

/// The device's thread spins while a collective holds the lock of a connection that is ready. If it
/// has just taken that collective's core, it spins for a whole time slice; so it inherits a policy
/// under which a thread that wakes takes nobody's core.
GlooDevice create_device(const gloo::transport::tcp::attr& attributes) {
  const auto create = [&] {
    const sched_param no_priority{};
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);  // A refusal only costs time.
    return gloo::transport::tcp::CreateDevice(attributes);
  };
  return std::async(std::launch::async, create).get();
}

}  // namespace

MeshOpener open_gloo(const std::string& interface) {
  gloo::transport::tcp::attr attributes;
  attributes.iface = interface;
  GlooDevice device;
  try {
    call_gloo([&] { device = create_device(attributes); });
  } catch (const Error&) {
    reject("there is no network interface {} that has an address", quote(interface));
  }
  return [device](Seat seat) {
    std::unique_ptr<Mesh> mesh;
    call_gloo([&] { mesh = std::make_unique<GlooMesh>(device, seat); });
    return mesh;
  };
}

}  // namespace tensorhold::cpu
