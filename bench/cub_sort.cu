// Prints the seconds that each of REPEATS bare CUB sorts of COUNT normal floats takes, with all its
// memory allocated beforehand.
//
// Usage: tensorhold-cub-sort REPEATS COUNT
#include <algorithm>
#include <chrono>
#include <cub/device/device_radix_sort.cuh>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "engine/cuda/handles.h"

using tensorhold::cuda::check;

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const int repeats = std::stoi(arguments.at(0));
  const int count = std::stoi(arguments.at(1));
  std::vector<float> values(count);
  std::generate(values.begin(), values.end(),
                [random = std::minstd_rand(),
                 normal = std::normal_distribution<float>()]() mutable { return normal(random); });

  const auto allocate = [](std::size_t size) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, size), "allocate memory");
    return tensorhold::cuda::Owned<float*, cudaFree>(static_cast<float*>(memory));
  };
  const auto keys = allocate(count * sizeof(float));
  const auto sorted = allocate(count * sizeof(float));
  check(cudaMemcpy(keys.get(), values.data(), count * sizeof(float), cudaMemcpyDefault), "copy");
  std::size_t size = 0;
  check(cub::DeviceRadixSort::SortKeys(nullptr, size, keys.get(), sorted.get(), count),
        "plan a sort");
  const auto scratch = allocate(size);

  for (int i = 0; i < repeats; ++i) {
    const auto start = std::chrono::steady_clock::now();
    check(cub::DeviceRadixSort::SortKeys(scratch.get(), size, keys.get(), sorted.get(), count),
          "sort");
    check(cudaDeviceSynchronize(), "sort");
    std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()
              << '\n';
  }
}
