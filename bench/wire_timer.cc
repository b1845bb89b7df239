// Times the C++ client and raw gRPC, for bench/wire.py.
//
//   tensorhold-wire-timer MAX_SIZE                      serves raw gRPC, and prints its address
//   tensorhold-wire-timer MAX_SIZE SERVER RAW_SERVER    answers each line of standard input
//
// A line is: ACTION WAY SIZE CONNECTIONS CLIENTS MIN_REPEATS SECONDS. Each client warms up, repeats
// the action for that long, and checks its result. The answer has the time that they took together,
// and then that of every repeat.
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <future>
#include <iostream>
#include <string>
#include <vector>

#include "bench/raw_grpc.h"
#include "engine/core/allocator.h"
#include "engine/core/fail.h"
#include "proto/mutexes.h"
#include "tensorhold/client.h"

namespace tensorhold::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kSmallElements = 1024;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

struct Order {
  std::string action;
  /// raw; tcp, or grpc for that without express connections; shared (from and to ordinary memory)
  /// or direct (from and to shared memory).
  std::string way;
  /// In bytes for a transfer, and otherwise in ops.
  std::size_t size = 0;
  std::size_t connections = 0;
  std::size_t clients = 0;
  std::size_t min_repeats = 0;
  double seconds = 0;
};

struct Work {
  std::function<void()> repeat;
  /// Is told how many times that ran.
  std::function<void(std::size_t)> check = [](std::size_t /*repeats*/) {};
};

/// Its pages are in place, and its bytes look random.
Allocation make_data(std::size_t size) {
  Allocation data = Client(kDefaultAddress, {.shared_memory = false}).allocate(size);
  const std::span<std::uint64_t> words = data.values<std::uint64_t>();
#pragma omp parallel for
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = (i ^ (i >> 7U)) * 0x9E3779B97F4A7C15U;
  return data;
}

void expect(bool is_right, const Order& order) {
  if (!is_right) fail(ErrorCode::kInternal, "{} by {} is wrong", order.action, order.way);
}

bool are_equal(Bytes a, Bytes b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size()) == 0;
}

Work raw_work(const Order& order, const std::string& address, Bytes data) {
  const auto raw = std::make_shared<RawClient>(address, order.connections);
  if (order.action == "put") return {[=] { raw->upload(data); }};
  if (order.action == "get") return {[=] { raw->download(data.size()); }};
  if (order.action == "op") return {[=] { raw->echo(); }};
  return {[=] { raw->echo_on_stream(); }};
}

Work transfer_work(const Order& order, const Client& hold, const std::string& name, Bytes data,
                   WritableBytes target) {
  const ArrayType type(Dtype::kUint8, {std::ssize(data)});
  Array array = Array::borrow(type, {data});
  if (order.way == "direct") {
    const auto shared = std::make_shared<Allocation>(hold.allocate(data.size()));
    expect(shared->is_shared(), order);
    target = shared->bytes();
    std::ranges::copy(data, target.begin());
    array = Array::borrow(type, {target, shared});
  }
  // The array keeps the target alive.
  const auto get = [hold, name, target, array] { hold.get(name, Dtype::kUint8, target); };
  const auto check = [=](std::size_t /*repeats*/) {
    for (std::size_t at = 0; at < target.size(); at += 4 * kKiB) target[at] = ~data[at];
    get();
    expect(are_equal(target, data), order);
    hold.remove({name});
  };
  if (order.action == "put") return {[=] { hold.put(name, array); }, check};
  hold.put(name, array);
  if (order.action == "get") return {get, check};
  return {[=] { expect(hold.get(name).type() == type, order); }, check};
}

/// A repeat adds 1 to each of `size` small arrays, or that often to one, and waits until it is
/// done.
Work op_work(const Order& order, const Client& hold, const std::string& group) {
  const bool is_chain = order.action == "chain";
  Group zeros;
  Request all;
  std::vector<Request> each;
  for (std::size_t i = 0; i < order.size; ++i) {
    const std::string member = std::to_string(is_chain ? 0 : i);
    zeros.emplace(member, Array::of(std::vector<float>(kSmallElements)));
    each.push_back(
        {.ops = {all.ops.emplace_back(Op{"add", {group + member, 1}, {group + member}})}});
  }
  if (order.action == "group") all.ops = {{"add", {group, 1}, {group}}};
  hold.put_group(group, zeros);
  const auto check = [=](std::size_t repeats) {
    const auto count = static_cast<float>(repeats * (is_chain ? order.size : 1));
    const Array expected = Array::of(std::vector(kSmallElements, count));
    for (const auto& [name, array] : hold.get_group(group)) expect(array == expected, order);
    hold.remove({group});
  };
  if (order.action != "pipeline") return {[=] { hold.execute(all); }, check};
  const auto pipeline = std::make_shared<Pipeline>(hold.pipeline());
  const auto repeat = [=] {
    for (const Request& request : std::span(each).first(each.size() - 1))
      pipeline->execute(request);
    pipeline->execute(each.back()).get();
  };
  return {repeat, check};
}

class Timer {
 public:
  Timer(std::size_t max_size, std::string server, std::string raw_server)
      : server_(std::move(server)),
        raw_server_(std::move(raw_server)),
        source_(make_data(max_size)),
        target_(make_data(max_size)) {}

  void answer(const Order& order) const {
    std::vector<Work> works;
    for (std::size_t client = 0; client < order.clients; ++client) {
      works.push_back(work_of(order, client));
      works.back().repeat();
    }
    const Clock::time_point start = Clock::now();
    const auto run = [&](const Work& work) {
      std::vector<double> times;
      while (times.size() < order.min_repeats || seconds_since(start) < order.seconds) {
        const Clock::time_point began = Clock::now();
        work.repeat();
        times.push_back(seconds_since(began));
      }
      return times;
    };
    std::vector<std::future<std::vector<double>>> clients;
    clients.reserve(works.size());
    for (const Work& work : works)
      clients.push_back(std::async(std::launch::async, run, std::cref(work)));
    for (const auto& client : clients) client.wait();

    std::cout << seconds_since(start);
    for (std::size_t client = 0; client < order.clients; ++client) {
      const std::vector<double> times = clients[client].get();
      works[client].check(times.size() + 1);
      for (const double time : times) std::cout << ' ' << time;
    }
    std::cout << '\n';
  }

 private:
  Work work_of(const Order& order, std::size_t client) const {
    const ByteRange own{client * order.size, order.size};
    if (!own.lies_within(source_.bytes().size())) reject("the clients have more than MAX_SIZE");
    const Bytes data = source_.bytes().subspan(own.offset, own.size);
    if (order.way == "raw") return raw_work(order, raw_server_, data);

    const Client hold(server_, {.connections = order.connections,
                                .shared_memory = order.way == "shared" || order.way == "direct",
                                .express = order.way != "grpc"});
    const std::string name = fmt::format("{}-{}", order.action, client);
    if (order.action != "put" && !order.action.starts_with("get"))
      return op_work(order, hold, name + '/');
    return transfer_work(order, hold, name, data, target_.bytes().subspan(own.offset, own.size));
  }

  std::string server_;
  std::string raw_server_;
  Allocation source_;
  Allocation target_;
};

void serve(const std::vector<std::string>& arguments) {
  const std::size_t max_size = parse_bytes(arguments.at(0));
  if (arguments.size() == 1) {
    wire::stop_tracking_mutexes();  // As our server does. Neither client does.
    const Allocation data = make_data(max_size);
    const RawServer server(data.bytes());
    std::cout << server.address() << '\n';
    std::cin.get();  // Reading standard input flushes standard output.
    return;
  }
  const Timer timer(max_size, arguments.at(1), arguments.at(2));
  for (Order order; std::cin >> order.action >> order.way >> order.size >> order.connections >>
                    order.clients >> order.min_repeats >> order.seconds;) {
    timer.answer(order);
  }
}

}  // namespace
}  // namespace tensorhold::bench

int main(int argc, char** argv) try {
  tensorhold::keep_freed_memory();
  tensorhold::bench::serve({argv + 1, argv + argc});
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
