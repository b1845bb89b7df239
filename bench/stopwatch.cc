// A server that also times requests at the engine's public entry, for bench/ops.py.
//
// It takes the server's flags and prints its address. Then it answers each line of standard input
// with a line of times in seconds:
//   execute REPEATS SIZE   followed by SIZE bytes of an ExecuteRequest
//   setup 0 SIZE           the same, for a request that from then on runs untimed before each
//   repeat memcpy REPEATS SIZE    a threaded memcpy of SIZE bytes
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <string>

#include "engine/core/allocator.h"
#include "engine/core/fail.h"
#include "engine/cpu/host_memory.h"
#include "engine/runtime/engine.h"
#include "proto/wire.h"
#include "server/flags.h"

namespace tensorhold {
namespace {

template <class Work>
void print_time(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::cout << elapsed.count() << ' ';
}

Request read_request(std::size_t size) {
  std::string bytes(size, '\0');
  std::cin.read(bytes.data(), std::ssize(bytes));
  v1::ExecuteRequest message;
  if (!message.ParseFromString(bytes)) reject("the request is malformed");
  return wire::decode(message);
}

void time_execute(Engine& engine, int repeats, const Request& setup, const Request& timed) {
  for (int i = 0; i < repeats; ++i) {
    engine.run(engine.execute(setup));
    Request request = timed;
    print_time([&] { engine.run(engine.execute(std::move(request))); });
  }
}

void time_memcpy(int repeats, std::size_t size) {
  MemoryPool pool("memory", std::make_unique<cpu::HostMemory>(), {.total = 2 * size});
  const Block from = pool.allocate(size);
  const Block to = pool.allocate(size);
  std::memset(from.get(), 1, size);
  for (int i = 0; i < repeats; ++i) {
    print_time([&] {
#pragma omp parallel for
      for (std::size_t at = 0; at < size; at += kMiB) {
        std::memcpy(to.get() + at, from.get() + at, std::min(kMiB, size - at));
      }
    });
  }
}

void serve(const Flags& flags) {
  Engine engine(cpu::open_host(flags.host),
                flags.gpu_use == GpuUse::kNever ? Gpus{} : cuda::open_gpus(flags.gpus),
                flags.machine);
  const Server server(engine, flags.server);
  // Reading standard input flushes standard output.
  std::cout << server.address() << '\n';

  Request setup;
  std::string verb;
  int repeats = 0;
  for (std::size_t size = 0; (std::cin >> verb >> repeats >> size).ignore();) {
    if (verb == "memcpy") {
      time_memcpy(repeats, size);
    } else if (verb == "setup") {
      setup = read_request(size);
    } else {
      time_execute(engine, repeats, setup, read_request(size));
    }
    std::cout << '\n';
  }
}

}  // namespace
}  // namespace tensorhold

int main(int argc, char** argv) try {
  tensorhold::keep_freed_memory();
  const auto parsed = tensorhold::parse_flags(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  tensorhold::serve(std::get<tensorhold::Flags>(parsed));
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
