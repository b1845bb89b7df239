#include "engine/cuda/gpu_stream.h"

#include <chrono>
#include <thread>
#include <variant>

#include "engine/cuda/handles.h"
#include "engine/cuda/kernels.h"

namespace tensorhold::cuda {
namespace {

/// Waits until `query()` stops answering "not ready". CUDA's own waits either hold a core for as
/// long as they last or wake tens of microseconds late; this one holds it only while lateness
/// would show.
template <class Query>
void await(int ordinal, const Query& query) {
  using namespace std::chrono_literals;
  select_gpu(ordinal);
  const auto start = std::chrono::steady_clock::now();
  cudaError_t status = query();
  for (; status == cudaErrorNotReady; status = query()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > 5ms) {
      std::this_thread::sleep_for(50us);
    } else if (waited > 500us) {
      std::this_thread::yield();
    }
  }
  check(status, "finish its work");
}

class GpuEvent final : public Event {
 public:
  GpuEvent(int ordinal, cudaStream_t stream) : ordinal_(ordinal) {
    select_gpu(ordinal);
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
    event_.reset(event);
    check(cudaEventRecord(event, stream), "record an event");
  }

  void synchronize() const override {
    await(ordinal_, [this] { return cudaEventQuery(handle()); });
  }

  cudaEvent_t handle() const { return event_.get(); }

 private:
  int ordinal_;
  OwnedEvent event_;
};

class GpuStream final : public Stream {
 public:
  GpuStream(int ordinal, cudaMemPool_t pool, Blas& blas)
      : ordinal_(ordinal), pool_(pool), blas_(blas), stream_(create_stream(ordinal)) {}

  void enqueue(const Command& command, std::byte* scratch) override {
    select_gpu(ordinal_);
    is_idle_ = false;
    const Queue queue{stream_.get(), pool_, blas_, scratch};
    std::visit([&](const auto& alternative) { launch(queue, alternative); }, command);
  }

  std::unique_ptr<Event> record() override {
    return std::make_unique<GpuEvent>(ordinal_, stream_.get());
  }

  void wait(const Event& event) override {
    const auto* gpu_event = dynamic_cast<const GpuEvent*>(&event);
    if (gpu_event == nullptr) return event.synchronize();
    select_gpu(ordinal_);
    is_idle_ = false;
    check(cudaStreamWaitEvent(stream_.get(), gpu_event->handle(), 0), "order two streams");
  }

  void synchronize() override {
    if (is_idle_) return;
    await(ordinal_, [this] { return cudaStreamQuery(stream_.get()); });
    is_idle_ = true;
  }

 private:
  int ordinal_;
  cudaMemPool_t pool_;
  Blas& blas_;
  OwnedStream stream_;
  bool is_idle_ = true;
};

}  // namespace

std::unique_ptr<Stream> open_stream(int ordinal, cudaMemPool_t pool, Blas& blas) {
  return std::make_unique<GpuStream>(ordinal, pool, blas);
}

}  // namespace tensorhold::cuda
