#include "engine/cuda/nccl.h"

#include <nccl.h>

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/cuda/handles.h"
#include "engine/device/shared_library.h"

namespace tensorhold::cuda {
namespace {

using namespace std::chrono_literals;

struct Nccl {
  decltype(&ncclGetUniqueId) get_unique_id;
  decltype(&ncclCommInitRankConfig) init;
  decltype(&ncclCommAbort) abort;
  decltype(&ncclCommGetAsyncError) get_state;
  decltype(&ncclGetErrorString) describe;
  decltype(&ncclGetLastError) last_error;
  decltype(&ncclAllReduce) all_reduce;
  decltype(&ncclAllGather) all_gather;
  decltype(&ncclBroadcast) broadcast;
  decltype(&ncclGroupStart) start_group;
  decltype(&ncclGroupEnd) end_group;
};

std::optional<Nccl> load_nccl() {
  const SharedLibrary file(fmt::format("libnccl.so.{}", NCCL_MAJOR));
  Nccl library{};
  const bool is_whole = file.find(library.get_unique_id, "ncclGetUniqueId") &&
                        file.find(library.init, "ncclCommInitRankConfig") &&
                        file.find(library.abort, "ncclCommAbort") &&
                        file.find(library.get_state, "ncclCommGetAsyncError") &&
                        file.find(library.describe, "ncclGetErrorString") &&
                        file.find(library.last_error, "ncclGetLastError") &&
                        file.find(library.all_reduce, "ncclAllReduce") &&
                        file.find(library.all_gather, "ncclAllGather") &&
                        file.find(library.broadcast, "ncclBroadcast") &&
                        file.find(library.start_group, "ncclGroupStart") &&
                        file.find(library.end_group, "ncclGroupEnd");
  return is_whole ? std::optional(library) : std::nullopt;
}

const Nccl& nccl() {
  static const std::optional<Nccl> library = load_nccl();
  if (!library) fail(ErrorCode::kUnavailable, "libnccl.so.{} is missing or too old", NCCL_MAJOR);
  return *library;
}

void check_nccl(ncclResult_t status) {
  if (status == ncclSuccess || status == ncclInProgress) return;
  const std::string_view detail = nccl().last_error(nullptr);
  fail(ErrorCode::kUnavailable, "NCCL failed: {}",
       plain_text(detail.empty() ? nccl().describe(status) : detail));
}

ncclDataType_t nccl_type(Dtype dtype) {
  if (dtype == Dtype::kFloat32) return ncclFloat32;
  return dtype == Dtype::kFloat64 ? ncclFloat64 : ncclUint64;
}

/// It does not block, since only then can it be aborted safely.
class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(int ordinal, Seat seat)
      : ordinal_(ordinal), seat_(seat), stream_(create_stream(ordinal)) {}

  ~NcclCommunicator() override { abort(); }

  void join(const ncclUniqueId& id, const Patience& patience) {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    check_nccl(library_.init(&handle_, static_cast<int>(seat_.count), id,
                             static_cast<int>(seat_.rank), &config));
    await_calls(patience);
  }

  void all_reduce(std::byte* data, std::size_t count, Dtype dtype,
                  const Patience& patience) override {
    run(patience, [&] {
      return library_.all_reduce(data, data, count, nccl_type(dtype), ncclSum, handle_,
                                 stream_.get());
    });
  }

  void all_gather(std::byte* data, std::span<const std::size_t> sizes,
                  const Patience& patience) override {
    run(patience, [&] {
      if (std::ranges::adjacent_find(sizes, std::not_equal_to{}) == sizes.end()) {
        return library_.all_gather(data + (seat_.rank * sizes.front()), data, sizes.front(),
                                   ncclUint8, handle_, stream_.get());
      }
      // NCCL's form of an uneven gather. The end of a group reports the failure of any call in it.
      library_.start_group();
      for (std::size_t source = 0; source < sizes.size(); data += sizes[source++])
        enqueue_broadcast(data, sizes[source], source);
      return library_.end_group();
    });
  }

  void broadcast(std::byte* data, std::size_t size, std::size_t source,
                 const Patience& patience) override {
    run(patience, [&] { return enqueue_broadcast(data, size, source); });
  }

 private:
  ncclResult_t enqueue_broadcast(std::byte* data, std::size_t size, std::size_t source) const {
    return library_.broadcast(data, data, size, ncclUint8, static_cast<int>(source), handle_,
                              stream_.get());
  }

  template <class Enqueue>
  void run(const Patience& patience, const Enqueue& enqueue) {
    select_gpu(ordinal_);
    try {
      check_nccl(enqueue());
      await_calls(patience);
      await_kernels(patience);
    } catch (...) {
      abort();
      throw;
    }
  }

  /// Throws if NCCL has failed.
  bool is_in_a_call() const {
    ncclResult_t state = ncclSuccess;
    check_nccl(library_.get_state(handle_, &state));
    check_nccl(state);
    return state == ncclInProgress;
  }

  void await_calls(const Patience& patience) const {
    for (; is_in_a_call(); std::this_thread::sleep_for(50us)) patience.check();
  }

  /// It asks nothing of CUDA meanwhile. Such a call may queue behind another thread's that waits
  /// for the whole GPU, and so for the very kernel that only this thread can abort.
  void await_kernels(const Patience& patience) {
    std::unique_lock lock(mutex_);
    has_finished_ = false;
    lock.unlock();
    check(cudaLaunchHostFunc(stream_.get(), &note_finish, this), "watch a collective");
    lock.lock();
    while (!finished_.wait_for(lock, 2ms, [this] { return has_finished_; })) {
      std::ignore = is_in_a_call();
      patience.check();
    }
    lock.unlock();
    check(cudaStreamSynchronize(stream_.get()), "finish a collective");
    std::ignore = is_in_a_call();
  }

  static void note_finish(void* address) {
    auto& self = *static_cast<NcclCommunicator*>(address);
    const std::scoped_lock lock(self.mutex_);
    self.has_finished_ = true;
    self.finished_.notify_one();
  }

  /// Afterwards no kernel touches the caller's memory.
  void abort() noexcept {
    if (handle_ == nullptr) return;
    library_.abort(std::exchange(handle_, nullptr));
    cudaSetDevice(ordinal_);
    cudaStreamSynchronize(stream_.get());
  }

  const Nccl& library_ = nccl();
  int ordinal_;
  Seat seat_;
  OwnedStream stream_;
  ncclComm_t handle_ = nullptr;
  std::mutex mutex_;
  std::condition_variable finished_;
  bool has_finished_ = false;
};

class NcclFabric final : public Fabric {
 public:
  explicit NcclFabric(int ordinal) : ordinal_(ordinal) {}

  std::string prepare(Seat seat) override {
    const Nccl& library = nccl();
    if (seat.rank != 0) return {};
    select_gpu(ordinal_);
    ncclUniqueId id{};
    check_nccl(library.get_unique_id(&id));
    return {std::begin(id.internal), std::end(id.internal)};
  }

  std::unique_ptr<Communicator> join(Seat seat, const std::string& invitation,
                                     const Patience& patience) override {
    ncclUniqueId id{};
    invitation.copy(std::data(id.internal), sizeof id.internal);
    auto communicator = std::make_unique<NcclCommunicator>(ordinal_, seat);
    communicator->join(id, patience);
    return communicator;
  }

 private:
  int ordinal_;
};

}  // namespace

std::unique_ptr<Fabric> open_nccl(int ordinal) { return std::make_unique<NcclFabric>(ordinal); }

}  // namespace tensorhold::cuda
