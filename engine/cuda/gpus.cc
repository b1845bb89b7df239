#include "engine/cuda/gpus.h"

#include <numeric>
#include <string>
#include <utility>

#include "engine/core/fail.h"
#include "engine/cuda/gpu_memory.h"
#include "engine/cuda/gpu_stream.h"
#include "engine/cuda/handles.h"
#include "engine/cuda/kernels.h"
#include "engine/cuda/nccl.h"

namespace tensorhold::cuda {
namespace {

class Gpu final : public Device {
 public:
  Gpu(int ordinal, std::string name, std::string description, std::size_t memory_limit,
      std::unique_ptr<GpuMemory> source)
      : ordinal_(ordinal),
        name_(std::move(name)),
        description_(std::move(description)),
        source_(*source),
        memory_(name_, std::move(source), {.total = memory_limit}) {}

  std::string name() const override { return name_; }
  std::string description() const override { return description_; }
  MemoryPool& memory() override { return memory_; }
  std::unique_ptr<Stream> create_stream() override {
    return open_stream(ordinal_, source_.pool(), blas_);
  }

  std::size_t prepare(const Command& command) override {
    const auto prepare_one = [this]<class Kind>(const Kind& alternative) -> std::size_t {
      if constexpr (std::same_as<Kind, Matmul>) {
        select_gpu(ordinal_);
        return blas_.prepare(alternative);
      } else if constexpr (requires { scratch_bytes(alternative); }) {
        select_gpu(ordinal_);
        return scratch_bytes(alternative);
      } else {
        return 0;
      }
    };
    return std::visit(prepare_one, command);
  }

  bool connect(Device& peer) override {
    auto* other = dynamic_cast<Gpu*>(&peer);
    if (other == nullptr) return false;
    if (other->ordinal_ == ordinal_) return true;
    int is_possible = 0;
    check(cudaDeviceCanAccessPeer(&is_possible, ordinal_, other->ordinal_), "look for a peer link");
    return is_possible != 0 && other->source_.share_with(ordinal_);
  }

  Fabric* fabric() override { return nccl_.get(); }

 private:
  int ordinal_;
  std::string name_;
  std::string description_;
  GpuMemory& source_;
  MemoryPool memory_;
  Blas blas_;
  std::unique_ptr<Fabric> nccl_ = open_nccl(ordinal_);
};

int count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    fail(ErrorCode::kUnavailable, "there is no NVIDIA driver, or none new enough for CUDA {}",
         CUDART_VERSION / 1000);
  }
  check(status, "find a GPU");
  return count;
}

void add_devices(int ordinal, const GpuOptions& options, Gpus& gpus) {
  select_gpu(ordinal);
  check_kernels_load();
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "describe a GPU");
  const std::string description =
      fmt::format("{}, sm_{}{}", std::string_view(std::data(properties.name)), properties.major,
                  properties.minor);

  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "measure a GPU's memory");
  const std::size_t share = free / 10 * 9 / static_cast<std::size_t>(options.logical_devices);

  for (int part = 0; part < options.logical_devices; ++part) {
    std::string name = options.logical_devices == 1 ? fmt::format("cuda:{}", ordinal)
                                                    : fmt::format("cuda:{}.{}", ordinal, part);
    gpus.devices.push_back(std::make_unique<Gpu>(ordinal, std::move(name), description,
                                                 options.memory_limit.value_or(share),
                                                 std::make_unique<GpuMemory>(ordinal)));
  }
}

}  // namespace

Gpus open_gpus(const GpuOptions& options) {
  const int count = count_gpus();
  std::vector<int> ordinals = options.ordinals;
  if (ordinals.empty()) {
    ordinals.resize(static_cast<std::size_t>(count));
    std::iota(ordinals.begin(), ordinals.end(), 0);
  }

  Gpus gpus;
  for (const int ordinal : ordinals) {
    try {
      if (ordinal >= count) fail(ErrorCode::kUnavailable, "this machine has {} GPUs", count);
      add_devices(ordinal, options, gpus);
    } catch (const Error& error) {
      fail(ErrorCode::kUnavailable, "cuda:{} cannot be used: {}", ordinal, error.what());
    }
  }
  gpus.staging = std::make_unique<PinnedMemory>(ordinals.front());
  return gpus;
}

}  // namespace tensorhold::cuda
